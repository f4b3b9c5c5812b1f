"""One pool across many hosts: membership in etcd, a leader that proposes grants, and hosts that decide."""
