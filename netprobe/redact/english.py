"""The words that a message may keep. Nothing else tells a company's name from English, so any other is replaced."""

from netprobe.redact.kept import words

# Those of netprobe's own messages, and of the kubelet's, the scheduler's, the C library's, OpenSSL's and HTTP's.
PLAIN = words("""
    --agent-namespace --aggregator --allow-socket --attach --capture --config --context --controllers --dry-run
    --enable-network-policy --expose --fail-on --image --kubeconfig --latest --max-nodes --namespace
    --node-monitor-grace-period --node-selector --pattern --pull-secret --read-config --read-only --service-monitor
    --show-labels --target --timeout a abort aborted about above accept acceptable accepted accepts access accessing
    cluster-info vpn
    account accounts acknowledged acls across acted actively add adding address addresses adds administrator admission
    admit admits affected affinity after again against age agent agents aggregator ago alert alias aliases alive all
    allocatable allocate allocated allow allowed allowprivilegeescalation allows alone already also although always
    amiss among an and annotated annotation annotations another answer answered answering answers anti-affinity any
    anyone anything api apis apiservice application applied apply apr are aren't argument arguments around arriving as
    ask asked asks assign assigned at attach attached attempt attempts attribute audience aug auth authentication
    authoritative authority authorization authorize authorized authorizes autonomous available back back-off backend
    backoff bad balancer based baseline basic be bearer because become been before behind being below best between
    binary bind blob block blocked blocks both bound break breaks bridge bridged broadcast broke broken buffer bug
    bundle busy but by bytes ca cabundle cache call callers calling calls came can can't cancelled cannot capabilities
    capture captured capturing carries carry cause caused certificate certificates cgroup cgroups chain changed changes
    chart check checked checking choices cipher claim claims client clients clock closed closing cloud cluster clusterip
    clusterips clusterrole cni code collide come command compare complete completed condition config configmap
    configmaps configuration confines confirmed confirming conflict conflicts connect connected connecting connection
    connections connects conntrack constraints container containercannotrun containercreating containerd containers
    content context contexts continue control controller copied cordoned could couldn't count counted cover covers cpu
    crash crashes crashing crashloopbackoff create createcontainerconfigerror createcontainererror created creating
    credential credentials cri cri-o crun curl current currently cut daemon daemonsets damaged darwin dataplane date
    dead deadline deadline_exceeded deallocate dec decides declare declared deep deepest deeply default delegate delete
    deleted deleting demands denial denials denied denies denying depend dependencies dependency depends deployment
    deployments desc describe described descriptor destination detail detected device devices diagnosis dial dialer
    dialing dialled did didn't different differs digest dir directly directory discards disk dns dnspolicy do does
    doesn't domain don't down driver drop dropped dropping drops due during each earlier early echo echoes econnrefused
    edge edgecore egress either else elsewhere empty end ended endpoint endpoints endpointslices ends enforced enforces
    engine enotfound enough entity entry environment eof ephemeral error errors established etimedout evaluate even
    event events ever every evicted evicting exceed exceeded exceeds except exception exec executable execute executed
    executing exhausted exist existing exists exit exited exits expectation expected expects expired expires expression
    extended externalname facts fail failed failedcreate failedcreatepodsandbox failedmount failedscheduling failing
    fails failure failures false family far fargate fault faults feb fetch few field fields file files filesystem filter
    final find finding findings fine finish finished firewall firewalls first fit flannel flows folder following for
    forbid forbidden forbids forcibly format formerr forward forwarded forwarding found free freebsd from full gateway
    gave generate geneve get gets getting gib give given gives gmt go goes going gone got grant greater grep group
    groups grpc guaranteed h had handshake handshakes hang has hasn't have haven't header headers health healthy hear
    heard hearing hears held helpful here high hints hold holds hop host hostname hostnetwork hostpath hostport hosts
    however http http_proxy https https_proxy hub hung i/o icmp identity if ignores illegal im image imageinspecterror
    imagepullsecrets images immediate implemented import impossible improper in incident incidents incoming incomplete
    inconsistent incorrect indented index information ingress init initialize initialized inode inodes input inside
    install installed installing insufficient interface internal internally interrupted into invalid invalidimagename io
    ip ipip ips iptables ipv4 ipv6 ipvs is isn't issue issuer it its itself jan jobs joining journalctl json judged jul
    jun just k3s keep keeping keeps kept kernel kernelspace key kib killed killing kind know knowing known knows
    kubeconfig kubectl kubelet kubeletnotready kubernetes label labeled labelled labels lacks large larger largest last
    later latest layer lead leading leads lease leases least leave leaves leaving left legal length less let lets level
    lie lies lifecycle like limit limited limits line link links linux list listed listened listener listening listens
    listing lists little liveness load loaded local locally lock locked log logging logs long longer look looking looks
    lookup loop loopback loss lost low mac machine made main maintenance make makes malformed manifest many map mapping
    mar marked marking masquerade match matches maximum may mean meanwhile measure measured measuring media median
    memory mended mesh meshed meshtlsauthentication message metadata method mib might minimum misbehaving misdirected
    mismatch missed missing mode modified modprobe more mount mounted mounting move moved ms mtu much multi multiple
    must name named names namespace namespaced namespaces narrow nearest necessary need needed needs negative negotiates
    nested netprobe network networkpluginnotready never new next nftables nil no no_proxy node nodelifecycle nodeport
    nodeports nodes nodeselector noerror noexecute non none nor noschedule not not_serving notfound nothing notimp
    notready nov now number nxdomain object objects occurred oci oct of off offline often oidc ok old oldest on once one
    ones ongoing only opaque open opening openssl operation operator or order other others otherwise our out outage
    output outside over overlaps overlay override overrides own package packets pairs parse part partial pass passed
    passes patch path paths payment peer peers pending performing perhaps permanent permanently permission
    permission_denied permitted persistent persistentvolumeclaim persistentvolumeclaims phase pid pids ping pipe place
    plain plane platform please pleg plugin pod podinitializing pods podsecurity podselector policies policy port ports
    possible post posting precondition preemption present pressure previous previously prints priority privileged probe
    probed probes probing process processing prochooks program programs project protocol protocols proves provided
    proxies proxy proxyconnect publish published publishes pull pulled pulling purpose put python quantity queries
    question queue quiet quota quotes raise ran random range ranges rather rbac reach reachable reached reaches reaching
    read readiness reading reads ready reason reasons receive received recognized reconnecting record records redirect
    reference refuse refused refuses regardless registry regular reinstall reject rejected remote removed removes
    removing render renew renewed renewing replace replaced replica replies reply report reported reports repository
    request requested requesting requests require required requirements requires reset resolution resolve resolved
    resolver resolves resolving resource resource_exhausted resources respond responded responding response rest restart
    restarting restarts restricted result results retrieve retry retrying returned returning returns revoked right
    rollout room root round rounds route routes routine routing rpc rule rules ruleset run runasnonroot runasuser runc
    runcontainererror running runs runtime s said same sample sampled sandbox satisfiable satisfy save say says scaled
    schedule scheduled scheduler scheduling scope sctp search seccompprofile second seconds secret security
    securitycontext see seems seen seldom select selector selects self self-signed send sender sending sends sent sep
    serve server servfail service service_unknown servicemonitor services serving set setting settings setup several
    severity shall share shim should show shown shows shut sign signature signed silence silent since site size skip
    slow small snapshot so socket software some sometimes soon source space spaces spare speaks spec specified spread
    stall stand stands start started starterror starting startup starved state statefulsets status statuscode stayed
    stays stdin still stop stopped stopping storage strict stuck subject successfully such sudo support supported survey
    surveyed suspect switches switching sync syncing sysctl system systemctl tab table tag taint taints take taken takes
    target targets task tcp tell tells template temporarily temporary terminated terminating tested than that the their
    them themselves then there these they thing things this those though thread through thus tied time timed timeline
    timeout times tls to token tokenfile tokens told tolerate toleration tolerations too took topology total trace
    tracing traffic transit transport tried tries trip trips troubles true truncated trust try tunnel turned turns twice
    two type udp unable unattached unauthenticated unauthorized unavailable unbound unchanged unconfigured undefined
    under unexpected unexpectedly unhealthy unimplemented uninitialized uninstall unknown unless unmatched unmounted
    unpack unprocessable unreachable unready unrecognized unresponsive unrestricted unschedulable unset unsupported
    until untolerated unused up update updated updating upgrade upgrading upon upstream uri url urllib usable use used
    user userspace uses using usual valid validate validating value values vanish variable variables variant verb
    verdict verification verified verify version very via victims view violates virtual volume volumes vxlan wait waited
    waiting waits want wants warning was wasn't watch watched watches way ways we webhook websockets well went were
    weren't what whatever when whenever where whether which while whole whom whose why will windows with within without
    won't work working workload workloads works would write writing written wrong wrote x509 yaml yes yet you zero
""")
# For fields that hold a setting or a product, and never a name.
TERMS = PLAIN | words("""
    aaaa cname mx ns ptr soa srv txt head options unset disable permissive strict audit custom deny authenticated
    transparent v1 v1alpha1 v1beta1 v2 clusterfirst clusterfirstwithhostnet h2c http2 ws wss mysql redis mongo
    openyurt kubeedge istio ambient linkerd kube canal cilium calico antrea ovn weave router aws vpc azure gke kindnet
    postgresql gw wireguard ipsec domainnames networks
""")
