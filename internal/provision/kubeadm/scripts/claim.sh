# Marks the host as one cluster's. Scripts take turns, so of two clusters only one can.
mkdir -p -m 700 "$state"
[ -e "$state/owner" ] || { erase "$state/marks" && cp owner "$state/owner"; }
[ "$(cat owner)" = "$(cat "$state/owner")" ] || fail "it belongs to another cluster: $(cat "$state/owner")"
