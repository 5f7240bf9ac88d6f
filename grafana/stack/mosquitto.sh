#!/bin/sh
# A broker with one account, `plantwatch`, whose password is MQTT_PASSWORD.
set -eu
folder=$(mktemp -d)
umask 077
printf 'plantwatch:%s\n' "$MQTT_PASSWORD" >"$folder/passwords"
mosquitto_passwd -U "$folder/passwords"
printf 'listener %s\nallow_anonymous false\npassword_file %s\n' \
    "${MQTT_LISTENER:-1883}" "$folder/passwords" >"$folder/mosquitto.conf"
if [ "$(id -u)" = 0 ]; then
    chown -R mosquitto:mosquitto "$folder" # the broker gives up root before it reads them
fi
exec mosquitto -c "$folder/mosquitto.conf"
