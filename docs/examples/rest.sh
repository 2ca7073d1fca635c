#!/bin/sh
# sh rest.sh HOST:PORT NAME PICTURE MPP MASK.png
set -eu
request='{"signature_name": "serving_bytes", "instances": [{"image_bytes": {"b64": "%s"}, "mpp": %s}]}'
answer=$(printf "$request" "$(base64 < "$3" | tr -d '\n')" "$4" |
    curl --silent --show-error --fail-with-body --data-binary @- "http://$1/v1/models/$2:predict") ||
    { echo "$answer" >&2; exit 1; }
printf %s "$answer" | tr -d ' \n' | sed 's/.*"b64":"\([^"]*\)".*/\1/' | base64 -d > "$5"
