# Listens on some ports until standard input ends, as it also does with a lost connection.
has systemd-socket-activate || exit 0
set --
while read -r address; do set -- "$@" --listen "$address"; done < addresses
timeout 600 systemd-socket-activate --accept "$@" true < /dev/null > /dev/null 2>&1 &
timeout 600 cat > /dev/null || true
kill $! 2> /dev/null || true
wait
