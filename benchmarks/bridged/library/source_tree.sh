#!/bin/sh
# Unpacks a tiny program's source in the folder `path`.
. "$1"
if [ -d "$path" ]; then
    echo '{"changed": false}'
    exit
fi
mkdir -p "$path"
printf 'helo\n' > "$path/greeting.in"
printf 'greeting: greeting.in\n\tcp $< $@\nloud: greeting\n\ttr a-z A-Z < $< > $@\n' > "$path/Makefile"
echo '{"changed": true}'
