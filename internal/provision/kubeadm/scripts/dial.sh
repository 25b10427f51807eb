# Tells the addresses that this host cannot connect to, each with the reason.
cat > dial << 'END'
seconds=$(curl -q -sv --noproxy '*' -g --connect-timeout 5 --max-time 6 -o /dev/null -w '%{time_connect}' "http://$1/" 2> "log.$$")
case $seconds in *[1-9]*) exit ;; esac
echo "$1 $(grep -oE 'Connection refused|No route to host|Network is unreachable|Permission denied' "log.$$" | head -n 1)"
END
xargs -r -n 1 -P 32 sh dial < addresses | tell failures
