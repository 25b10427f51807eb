# Gives listen.sh time to start, and tells the ports that something listens on.
all_listen() { listening > ports && ! grep -qvxFf ports wanted; }
! has systemd-socket-activate || within 10 all_listen || true
listening | tell ports
