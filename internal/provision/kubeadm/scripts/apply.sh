within 120 kubectl apply --server-side --force-conflicts --field-manager slipway-driver -f manifests
