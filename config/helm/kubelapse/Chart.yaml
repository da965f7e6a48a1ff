apiVersion: v2
name: kubelapse
description: Records how DaemonSets and scalable workloads change, and says why a number is off
version: 0.2.0
appVersion: 0.2.0
