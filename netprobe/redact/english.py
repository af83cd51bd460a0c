"""The words that a message may keep. Nothing else tells a company's name from English, so any other is replaced."""

from netprobe.redact.kept import words

# Those of netprobe's own messages, and of the kubelet's, the scheduler's, the C library's, OpenSSL's and HTTP's.
PLAIN = words("""
    --agent-namespace --aggregator --allow-socket --attach --capture --config --context --controllers --dry-run
    --enable-network-policy --expose --fail-on --image --kubeconfig --latest --max-nodes --namespace
    --node-monitor-grace-period --node-selector --pattern --pull-secret --read-config --read-only --service-monitor
    --show-labels --target --timeout a abort aborted about accept acceptable accepted accepts access accessing account
    accounts acknowledged acls acted add adding address addresses adds administrator admission admits affected affinity
    after again against age agent agents aggregator ago alert alias aliases alive all allocatable allocate allocated
    allow allowed alone already also although amiss an and annotated annotation annotations another answer answered
    answering answers any api apis apiservice application applied apply apr are aren't argument arguments arriving as
    ask asked asks assign assigned at attach attached attempt attempts audience aug auth authentication authoritative
    authority authorization authorize authorized autonomous available back back-off backend backoff bad balancer based
    baseline basic be bearer because become been before behind being below best between bind block blocked blocks both
    bound break breaks bridge bridged broadcast broke broken buffer bug bundle busy but by bytes ca cabundle call
    callers calling calls came can can't cancelled cannot capture captured capturing carries carry cause caused
    certificate certificates cgroup cgroups chain changed changes chart check checking choices cipher claim claims
    client clients clock closed cloud cluster clusterip clusterips clusterrole cni code collide come command compare
    complete completed condition config configmap configmaps configuration confines confirmed confirming conflict
    conflicts connect connected connecting connection connections connects conntrack container containercannotrun
    containercreating containerd containers content context contexts continue control controller copied cordoned could
    couldn't count counted cover cpu crash crashes crashing crashloopbackoff create createcontainerconfigerror
    createcontainererror created creating credential credentials cri cri-o crun curl current cut daemonsets damaged
    dataplane date dead deadline deadline_exceeded deallocate dec declare declared deep deepest deeply default delegate
    delete deleted demands denials denied denies denying depend dependencies dependency deployment deployments desc
    describe described destination detail detected device devices diagnosis dial dialing dialled did didn't differs dir
    directly directory discards disk dns dnspolicy do does doesn't domain don't down driver drop dropped dropping drops
    due during each earlier early echo echoes econnrefused edge edgecore egress either else elsewhere empty end ended
    endpoint endpoints endpointslices ends enforced enforces engine enotfound entity entry environment eof ephemeral
    error errors established etimedout evaluate event events every evicted evicting exceeded exceeds except exec
    executable exist existing exists exit exited exits expectation expected expired expires expression extended
    externalname facts fail failed failedcreate failedcreatepodsandbox failedmount failedscheduling failing fails
    failure failures false family far fargate fault faults feb fetch few field fields file files filter find finding
    findings fine finish finished firewall firewalls first fit flannel flows folder following for forbidden forbids
    format formerr forward forwarded forwarding found free from full gateway gave generate geneve get gets getting give
    given gives gmt goes gone got grant greater grep group groups grpc guaranteed h had handshake handshakes hang has
    hasn't have haven't header headers health healthy hear heard hearing hears held helpful here high hints hold holds
    hop host hostname hostnetwork hosts http http_proxy https https_proxy hub hung i/o icmp identity if ignores im image
    imageinspecterror images immediate implemented import in incident incidents incoming incomplete indented information
    ingress init initialize initialized input inside install installed installing insufficient interface internal
    internally interrupted into invalid invalidimagename io ip ipip ips iptables ipv4 ipv6 ipvs is isn't issue issuer it
    its itself jan jobs joining journalctl json judged jul jun just k3s keep keeping keeps kept kernel kernelspace key
    kib killed kind know knowing known knows kubeconfig kubectl kubelet kubeletnotready kubernetes label labeled
    labelled labels lacks large larger largest last later layer lead leading leads lease leases least leave leaving left
    legal length less let level lie lies lifecycle like limit limits line link links linux list listed listened listener
    listening listens listing lists little liveness load loaded local locally locked log logging logs long longer look
    looking loop loopback loss lost low mac machine made main maintenance make makes malformed many map mapping mar
    marked marking masquerade match matches maximum may mean meanwhile measure measured measuring media median memory
    mended mesh meshed meshtlsauthentication message metadata method minimum misdirected mismatch missed missing mode
    modified modprobe more mount mounted move moved ms mtu multi multiple must name named names namespace namespaces
    narrow nearest necessary needed needs negative negotiates nested netprobe network networkpluginnotready never new
    nftables nil no no_proxy node nodelifecycle nodeport nodeports nodes nodeselector noerror noexecute non none nor
    noschedule not not_serving notfound nothing notimp notready nov now number nxdomain object objects oci oct of off
    offline oidc ok old oldest on once one ones ongoing only opaque open openssl operation operator or order other
    others out outage output outside over overlay override overrides own package packets pairs parse part partial pass
    passed passes patch path paths payment peer peers pending perhaps permanent permanently permission permission_denied
    permitted persistent persistentvolumeclaim persistentvolumeclaims phase ping pipe place plain plane platform pleg
    plugin pod podinitializing pods podsecurity podselector policies policy port ports possible post posting
    precondition preemption present pressure prints privileged probe probed probes probing process processing prochooks
    program programs project protocol protocols proves provided proxy proxyconnect publish published publishes pull
    pulled pulling purpose put python queries question queue quiet quota quotes raise ran random range ranges rbac reach
    reachable reached reaches reaching read readiness reads ready reason reasons receive received reconnecting record
    records redirect reference refuse refused refuses regardless registry regular reinstall reject rejected remote
    removed removes removing render renew renewed renewing replace replaced replica replies reply report reported
    reports repository request requested requests require required requires reset resolution resolve resolver resolves
    resource resource_exhausted resources response rest restart restarting restarts restricted result results retrieve
    retry retrying returned revoked right rollout room root round rounds route routes routine routing rpc rule rules
    ruleset run runc runcontainererror running runs runtime s same sample sandbox satisfiable satisfy save say says
    scaled schedule scheduled scheduler scheduling sctp search second seconds secret security see seen seldom selector
    selects self self-signed send sender sending sends sent sep serve server servfail service service_unknown
    servicemonitor services serving set setting settings setup several severity share shim should show shown shows shut
    sign signature signed silence silent since site size skip slow small snapshot so socket software some sometimes
    source space spaces spare speaks spec specified stall stand stands start started starterror starting startup starved
    state statefulsets status stayed stays stdin still stop stopped storage stuck subject successfully such sudo support
    supported survey surveyed suspect switches switching sync syncing sysctl system systemctl tab table tag taint taints
    take taken takes target targets task tcp tell tells template temporarily temporary terminated terminating tested
    than that the their them themselves then there these they thing things this those though through tied time timed
    timeline timeout times tls to token tokenfile told tolerate toleration tolerations too took trace tracing traffic
    transit transport tried trip trips troubles true truncated trust try tunnel turned turns twice two type udp unable
    unauthenticated unauthorized unavailable unbound unchanged under unexpected unhealthy unimplemented uninstall
    unknown unless unmatched unpack unprocessable unreachable unrecognized unschedulable unsupported until untolerated
    up update upgrade upstream uri url urllib usable use used user userspace uses using usual valid validate validating
    value values vanish variable variables variant verdict verification verified verify version victims view violates
    virtual volume volumes vxlan wait waited waiting waits wants warning was wasn't watch watched watches way ways
    webhook websockets well went were weren't what whatever when where whether which while whole whose why will windows
    with within without won't work working workload workloads works would write wrong wrote x509 yaml yet you zero
""")
# For fields that hold a setting or a product, and never a name.
TERMS = PLAIN | words("""
    aaaa cname mx ns ptr soa srv txt head options unset disable permissive strict audit custom deny authenticated
    transparent v1 v1alpha1 v1beta1 v2 clusterfirst clusterfirstwithhostnet h2c http2 ws wss mysql redis mongo
    openyurt kubeedge istio ambient linkerd kube canal cilium calico antrea ovn weave router aws vpc azure gke kindnet
    postgresql gw wireguard ipsec domainnames networks
""")
