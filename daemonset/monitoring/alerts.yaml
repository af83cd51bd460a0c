# Prometheus alert rules. A finding has already been confirmed when it opens, so its alerts don't wait again.
groups:
  - name: netprobe
    rules:
      - alert: NetprobeBroken
        expr: netprobe_finding{severity="error"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.cause }} at {{ $labels.place }}"
          description: "For the evidence and the next command, run: netprobe map --latest"
      - alert: NetprobeWarning
        expr: netprobe_finding{severity="warning"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cause }} at {{ $labels.place }}"
          description: "Nothing is known to depend on it. For the evidence, run: netprobe map --latest"
      - alert: NetprobeApiServerUnreachable
        expr: netprobe_api_server_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: netprobe's aggregator can't reach the API server
          description: Until it can, only faults of nodes and of the links between them are reported.
      - alert: NetprobeInconclusive
        expr: netprobe_verdict{verdict="inconclusive"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: netprobe can't vouch for the cluster
          description: "For the reason, run: netprobe map --latest"
      - alert: NetprobeDroppedResults
        expr: increase(netprobe_agent_dropped_rounds_total[15m]) > 0
        labels: {severity: info}
        annotations:
          summary: "The {{ $labels.network }} agent on {{ $labels.node }} was cut off for longer than it could buffer"
      - alert: NetprobeTimelineNotStored
        expr: netprobe_timeline_stored == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: netprobe's new incidents would be lost with the aggregator's pod
          description: The aggregator's log says why it can't store them.
      - alert: NetprobeDown
        expr: absent(netprobe_report_age_seconds < 120)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No fresh report from netprobe's aggregator
          description: "It is down, or cut off with its node. This works without it: netprobe map"
