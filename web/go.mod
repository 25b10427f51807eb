// This keeps the go command out of node_modules.
module slipway-console
