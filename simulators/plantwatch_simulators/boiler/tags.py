"""The boiler's tags, under HAI's names, in the order that the process records them."""

from plantwatch_simulators.synthetic import tag_table

TAGS = tag_table(
    ("P1_B2004", "bar", "Operator's pressure setpoint"),
    ("P1_B3004", "mm", "Return tank level setpoint"),
    ("P1_B3005", "l/h", "Return tank outflow setpoint"),
    ("P1_B4002", "°C", "Operator's temperature setpoint"),
    ("P4_ST_PO", "MW", "Turbine power, which sets the boiler's demand"),
    ("P1_B2016", "bar", "Pressure demand"),
    ("P1_B4022", "°C", "Temperature demand"),
    ("P1_B4005", "%", "Temperature controller output"),
    ("P1_B400B", "l/h", "Heating water flow setpoint"),
    ("P1_PCV01D", "%", "Pressure valve command"),
    ("P1_LCV01D", "%", "Level valve command"),
    ("P1_FCV03D", "%", "Outflow valve command"),
    ("P1_FCV01D", "%", "Heating valve command"),
    ("P1_FCV02D", "%", "Heating bypass valve command"),
    ("P1_PCV02D", "%", "Second pressure valve command"),
    ("P1_PCV01Z", "%", "Pressure valve position"),
    ("P1_LCV01Z", "%", "Level valve position"),
    ("P1_FCV03Z", "%", "Outflow valve position"),
    ("P1_FCV01Z", "%", "Heating valve position"),
    ("P1_FCV02Z", "%", "Heating bypass valve position"),
    ("P1_PCV02Z", "%", "Second pressure valve position"),
    ("P1_PIT01", "bar", "Heat exchanger outlet pressure"),
    ("P1_LIT01", "mm", "Return tank level"),
    ("P1_FT03Z", "l/h", "Return tank outflow"),
    ("P1_TIT01", "°C", "Heat exchanger outlet temperature"),
    ("P1_FT01Z", "l/h", "Return tank inflow"),
    ("P1_FT02Z", "l/h", "Heating water flow"),
    ("P1_PIT02", "bar", "Heating pump pressure"),
    ("P1_TIT02", "°C", "Heating tank temperature"),
    ("P1_FT03", "mmH2O", "Outflow meter's differential pressure"),
    ("P1_FT01", "mmH2O", "Inflow meter's differential pressure"),
    ("P1_FT02", "mmH2O", "Heating flow meter's differential pressure"),
)
COLUMN = {name: column for column, name in enumerate(TAGS)}
