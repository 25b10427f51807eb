# A folder stands for the cloud, and a real API server for the cluster that it manages.
variable "cloud" { type = string }
variable "size" { type = string }
variable "note" { type = string }
variable "slow" { type = number }
variable "kubeconfig" { type = string }

resource "local_file" "disk" {
  filename = "${var.cloud}/disk"
  content  = var.size
}

resource "terraform_data" "note" {
  input = var.note
}

resource "null_resource" "login" {
  provisioner "local-exec" {
    working_dir = var.cloud
    command     = "env > environment; echo once >> logins; echo signed in with $CLOUD_PASSWORD"
  }
}

resource "null_resource" "slow" {
  count      = var.slow
  depends_on = [local_file.disk, null_resource.login]
  provisioner "local-exec" {
    working_dir = var.cloud
    command     = "echo $PPID > pid; touch begun; while [ -e hold ]; do sleep 0.1; done"
  }
}

output "kubeconfig" {
  value = var.kubeconfig
}
