# Installs the bundle's packages.
if has dpkg; then dpkg --force-confold -i "$state"/packages/*.deb; else rpm -U --replacepkgs "$state"/packages/*.rpm; fi
rm -r "$state/packages"
