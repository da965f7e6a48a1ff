# Every setting is optional. docs/configuration.md lists them all.
# Use it with: kubelapse serve --config config/kubelapse.example.yaml

interval: 30s

exports:
  # Every change of every DaemonSet, in one file a day.
  - name: daily
    dataset: daemonsets
    cron: "0 6 * * *"
    timezone: Europe/Berlin
    to: ~/kubelapse-exports
    keep: 30

  # Replicas in one namespace, sampled every five minutes.
  - name: system-replicas
    dataset: scales
    every: 1h
    step: 5m
    namespaces: [kube-system]
    to: ~/kubelapse-exports
    keep: 48

# targets:
#   - {name: shop, namespaces: [shop], availability: 99.9, window: 30d}

# reports:
#   - {name: weekly, cron: "0 8 * * 1", timezone: Europe/Berlin, to: ~/kubelapse-reports, mail: "${REPORT_MAIL_URL}"}

# maintenance:
#   - {name: patching, cron: "0 2 * * 6", timezone: Europe/Berlin, for: 3h, node_selector: pool=blue}
