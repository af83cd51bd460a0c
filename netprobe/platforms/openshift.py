"""OpenShift."""

from netprobe.platforms.base import Provider


class OpenShift(Provider):
    name = "OpenShift"
    dns_service = ("openshift-dns", "dns-default")
    node_selector_annotation = "openshift.io/node-selector"
    uid_annotations = ("openshift.io/sa.scc.uid-range", "openshift.io/scc")
    namespace_objects = ("openshift-service-ca.crt",)
    public_names = " ".join(dns_service)
    public_label_keys = node_selector_annotation
