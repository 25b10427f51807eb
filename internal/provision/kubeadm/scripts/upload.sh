# Stores the payload as a program, whole or not at all.
path=$(cat path)
mkdir -p "${path%/*}"
cat > "$path.part"
[ "$(stat -c %s "$path.part")" = "$(cat size)" ] || { rm "$path.part"; fail "the upload of $path was cut short"; }
chmod 755 "$path.part"
mv "$path.part" "$path"
! has restorecon || restorecon "$path"
case $path in *slipway-relay) echo "$path" >> "$state/pending" ;; esac # configure.sh restarts it.
