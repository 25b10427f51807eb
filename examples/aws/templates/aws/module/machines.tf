# A worker's type is part of its name, so a new type is a replacement, which needs approval; EC2 would otherwise
# restart the machines unasked. The new workers join before the old are drained, so the account's quota of Elastic IPs
# must cover both.
locals {
  machines = merge(
    { for i in range(var.control_planes) : "control-${i}" => { role = "control-plane", type = "t3.medium" } },
    { for i in range(var.workers) : "worker-${replace(var.worker_type, ".", "-")}-${i}" => { role = "worker", type = var.worker_type } },
  )
}

data "aws_ami" "debian" {
  owners      = ["136693071363"] # The Debian project's account.
  most_recent = true
  filter {
    name   = "name"
    values = ["debian-12-amd64-*"]
  }
}

resource "aws_key_pair" "this" {
  key_name   = var.name
  public_key = var.ssh_public_key
}

resource "aws_instance" "node" {
  for_each               = local.machines
  ami                    = data.aws_ami.debian.id
  instance_type          = each.value.type
  key_name               = aws_key_pair.this.key_name
  subnet_id              = aws_subnet.nodes.id
  vpc_security_group_ids = [aws_security_group.nodes.id]
  source_dest_check      = false # Nodes route for their pods.
  tags                   = { Name = "${var.name}-${each.key}" }

  root_block_device {
    volume_type = "gp3"
    volume_size = 50
    encrypted   = true
  }

  metadata_options {
    http_tokens = "required"
  }

  lifecycle {
    ignore_changes = [ami] # A new image is for new machines.
  }
}

# Slipway knows a host by its address, which must outlast a restart.
resource "aws_eip" "node" {
  for_each   = local.machines
  domain     = "vpc"
  instance   = aws_instance.node[each.key].id
  depends_on = [aws_route.out]
}

output "hosts" {
  value = [for name, machine in local.machines : {
    id          = aws_instance.node[name].id
    host        = aws_eip.node[name].public_ip
    nodeAddress = aws_instance.node[name].private_ip
    nodeName    = name
    role        = machine.role
  }]
}
