name: slipway
version: ${VERSION}
arch: ${ARCH}
maintainer: The Slipway maintainers
description: |
  Fleet manager for Kubernetes
  Builds clusters from versioned templates, and keeps them as declared.
license: Apache-2.0
section: admin
depends: [systemd]
contents:
  - {src: "dist/slipway-linux-${ARCH}", dst: /usr/bin/slipway, expand: true}
  - {src: deploy/deb/slipway.service, dst: /lib/systemd/system/slipway.service}
  - {src: deploy/deb/sysusers.conf, dst: /usr/lib/sysusers.d/slipway.conf}
  - {src: deploy/deb/default, dst: /etc/default/slipway, type: config, file_info: {mode: 0600}}
  - {src: LICENSE, dst: /usr/share/doc/slipway/copyright}
scripts:
  postinstall: deploy/deb/postinst
  preremove: deploy/deb/prerm
