variable "name" { type = string }
variable "region" { type = string }
variable "trusted" { type = string }
variable "ssh_public_key" { type = string }
variable "control_planes" { type = number }
variable "workers" { type = number }
variable "worker_type" { type = string }
