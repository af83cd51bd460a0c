<?xml version='1.0' encoding='utf-8'?>
<testsuites tests="2" failures="1" errors="0" name="netprobe" time="10.9">
  <testsuite tests="1" failures="1" errors="0" skipped="0" name="netprobe.findings" time="0">
    <testcase classname="netprobe.findings" name="service-proxy-broken:label/pool=gpu" time="0">
      <failure message="Pods on n3, n4 (every node with pool=gpu) time out to the API server's ClusterIP 10.96.0.1:443, although the endpoints answer directly.">service-proxy-broken:label/pool=gpu (observed)
Pods on n3, n4 (every node with pool=gpu) time out to the API server's ClusterIP 10.96.0.1:443, although the endpoints answer directly.
fails: pods on n3, n4 -&gt; the API server's ClusterIP 10.96.0.1:443: timeout 6/6
works: pods on n3, n4 -&gt; the API server's endpoint 10.77.0.1:6443: 2/2
works: pods on n1, n2 -&gt; the API server's ClusterIP 10.96.0.1:443: 2/2
works: hosts n1, n2, n3, n4 -&gt; the API server's ClusterIP 10.96.0.1:443: 4/4
ruled out: the endpoints and the way to them
ruled out: DNS, since the probes use addresses
explains: workload/extra/validator
next: { sudo nft list ruleset; sudo iptables-save; } | grep -F -B2 -A2 10.96.0.1  # on n3</failure>
    </testcase>
  </testsuite>
  <testsuite tests="1" failures="0" errors="0" skipped="0" name="netprobe.survey" time="0">
    <testcase classname="netprobe.survey" name="the survey is complete" time="0">
      <system-out>3 calls: 1 broken, 2 seen working. 4 nodes, 5 Services, 182 probes, 11 s</system-out>
    </testcase>
  </testsuite>
</testsuites>
