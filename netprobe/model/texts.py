"""What the text fields of a snapshot hold. Each is a `str`, marked so that redaction knows how to replace it.

A field that is a plain `str` is replaced whole.
"""

from typing import Annotated

Name = Annotated[str, "the name of anything that has no mark of its own"]
Node = Annotated[str, "a node's or an edge host's name"]
Namespace = Annotated[str, "a namespace's name"]
App = Annotated[str, "a workload's or a Service's name"]
Pod = Annotated[str, "a pod's name"]
Container = Annotated[str, "a container's name"]
Account = Annotated[str, "a service account's name"]
Context = Annotated[str, "a kubeconfig context's name"]
Expectation = Annotated[str, "an expectation's name"]
Kind = Annotated[str, "a kind of object"]
Ref = Annotated[str, "a reference, as in pod/shop/web-0"]
FindingId = Annotated[str, "a finding's id"]

LabelKey = Annotated[str, "a label's or an annotation's key"]
LabelValue = Annotated[str, "a label's value"]
LabelList = Annotated[str, "KEY=VALUE,KEY=VALUE"]
Labels = dict[LabelKey, LabelValue]

Address = Annotated[str, "an IP address or range"]
Mac = Annotated[str, "a MAC address"]
Interface = Annotated[str, "a network device's name"]
Domain = Annotated[str, "a DNS or trust domain"]
Host = Annotated[str, "a host's name or address, which may have a port"]
Port = Annotated[str, "a port's name or number"]
Path = Annotated[str, "the path of an HTTP or gRPC request"]
Url = Annotated[str, "a URL"]
Subject = Annotated[str, "what a probe asks for"]
Answer = Annotated[str, "one of a result's answers"]
Packet = Annotated[str, "a packet, in hexadecimal"]

Term = Annotated[str, "a setting, a product or a figure, and never a name"]
Version = Annotated[str, "a release of Kubernetes or netprobe"]
Sysctl = Annotated[str, "a kernel setting's key"]
Opaque = Annotated[str, "text that is at most compared with its like"]
Dropped = Annotated[str, "a secret or a sentence, of which redaction keeps nothing"]
