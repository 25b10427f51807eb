# The lab is the cloud: a machine is booted with the cluster's key, and its disk goes with it.
variable "key" { type = string }
variable "machines" { type = list(object({ number = number, role = string, image = string })) }

locals {
  machines = { for machine in var.machines : machine.number => machine }
}

resource "null_resource" "machine" {
  for_each = local.machines
  triggers = { image = each.value.image }

  provisioner "local-exec" {
    environment = { KEY = var.key }
    command     = "echo \"$KEY\" > $LAB_HOSTS/key.${each.key} && mv $LAB_HOSTS/key.${each.key} $LAB_HOSTS/key.pub && $HOST_SCRIPT up ${each.key}"
  }

  provisioner "local-exec" {
    when    = destroy
    command = "$HOST_SCRIPT down ${each.key} && rm -r $LAB_HOSTS/h${each.key}"
  }
}

output "hosts" {
  value = [for n, machine in local.machines : { id = null_resource.machine[n].id, host = "10.77.0.${10 + n}", role = machine.role }]
}
