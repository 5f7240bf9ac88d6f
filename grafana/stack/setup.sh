#!/bin/sh
# In the current folder: simulate and train the boiler once, and write Grafana's files.
set -eu
cp "$(dirname "$0")/plant.toml" plant.toml
if [ ! -f plant.models/0001.npz ]; then
    plantwatch simulate -o . --normal "${NORMAL:-3d}" --holdout 10min --attacked "${ATTACKED:-22h}"
    plantwatch train plant.toml synthetic-normal.csv
fi
plantwatch grafana plant.toml -o provisioning --installed-at "$PWD/provisioning"
