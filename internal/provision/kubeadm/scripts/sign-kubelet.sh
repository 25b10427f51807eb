# Answers with a kubeconfig for a node's kubelet. That takes the CA's key, and no API server.
kubeadm kubeconfig user --config kubeadm.yaml --org system:nodes --client-name "system:node:$(cat node)" > kubelet.conf
tell kubeconfig < kubelet.conf
