# Makes Pods trust private CAs. Opt in with the label trustbundle.github.io/inject=enabled, on a namespace
# or a Pod. Written by "trustctl policy": run that again to change it.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: "trustbundle"
spec:
  failurePolicy: Fail
  # It runs again after a webhook has added a container or taken one of our paths.
  reinvocationPolicy: IfNeeded
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: ["kube-system"]}
        - {key: trustbundle.github.io/inject, operator: NotIn, values: [disabled]}
    objectSelector:
      matchExpressions:
        - {key: trustbundle.github.io/inject, operator: NotIn, values: [disabled]}
  matchConditions:
    - name: not-a-mirror-pod
      expression: |-
        !("kubernetes.io/config.mirror" in object.metadata.?annotations.orValue({}))
    - name: not-windows
      expression: |-
        object.spec.?os.?name.orValue("") != "windows" && object.spec.?nodeSelector[?"kubernetes.io/os"].orValue("") != "windows" &&
        object.spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms.orValue([{}]).exists(t,
          !t.?matchExpressions.orValue([]).exists(e, e.key == "kubernetes.io/os" && e.operator == "In" && e.?values.orValue([]) == ["windows"]))
  variables:
    # What a Pod gets.
    - name: privateCAs
      expression: |-
        '''-----BEGIN CERTIFICATE-----
        MIIBnjCCAUOgAwIBAgIUIIi/f9rDnnY4EKq7TmROh2CfuQswCgYIKoZIzj0EAwIw
        GzEZMBcGA1UEAwwQU2FtcGxlIFJvdXRlciBDQTAgFw0yNjEyMjUwOTU0NDdaGA8y
        MDU2MTIxNzA5NTQ0N1owGzEZMBcGA1UEAwwQU2FtcGxlIFJvdXRlciBDQTBZMBMG
        ByqGSM49AgEGCCqGSM49AwEHA0IABODAhPA3JHwtLt+odi+al8lAbgkS7SLRcZaX
        WXg+Qy9b5mL+g83495TWy/IrbtsLL6JYt+DnZo4wA41YZsluECCjYzBhMB0GA1Ud
        DgQWBBQcf/0MNBOr5HfTiirPW3bLNYX5mjAfBgNVHSMEGDAWgBQcf/0MNBOr5HfT
        iirPW3bLNYX5mjAPBgNVHRMBAf8EBTADAQH/MA4GA1UdDwEB/wQEAwIBBjAKBggq
        hkjOPQQDAgNJADBGAiEA8D6wppChpUlHHWyMqnzVX0oSSsM2zZAWHJl/E0AGLxQC
        IQC15cOd7jHJ0w7NLYA6Sn/OGIlWlOFzCTsjZJJYNvJbzA==
        -----END CERTIFICATE-----
        '''
    - name: clientVariables
      expression: |-
        {
          "STARGATE_TLS_CERT_PATH": "/etc/trustbundle/ca-certificates.crt",
          "SSL_CERT_FILE": "/etc/trustbundle/ca-certificates.crt",
          "CURL_CA_BUNDLE": "/etc/trustbundle/ca-certificates.crt",
          "REQUESTS_CA_BUNDLE": "/etc/trustbundle/ca-certificates.crt",
          "GIT_SSL_CAINFO": "/etc/trustbundle/ca-certificates.crt",
          "NODE_EXTRA_CA_CERTS": "/etc/trustbundle/ca-certificates.crt",
          "SSL_CERT_DIR": "/etc/trustbundle",
          "JDK_JAVA_OPTIONS": "-Djavax.net.ssl.trustStore=/etc/trustbundle/java/cacerts -Djavax.net.ssl.trustStorePassword=changeit",
          "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH": "/etc/trustbundle/ca-certificates.crt",
          "PERL_LWP_SSL_CA_FILE": "/etc/trustbundle/ca-certificates.crt",
          "MAMBA_SSL_VERIFY": "/etc/trustbundle/ca-certificates.crt",
          "NIX_SSL_CERT_FILE": "/etc/trustbundle/ca-certificates.crt",
          "HEX_CACERTS_PATH": "/etc/trustbundle/ca-certificates.crt"
        }
    # The variables point into the first. Each of the others is left out where it is taken.
    - name: mountPaths
      expression: |-
        ["/etc/trustbundle", "/etc/ssl/certs", "/etc/pki/ca-trust/extracted", "/var/lib/ca-certificates"]
    - name: pullSecrets
      expression: |-
        []
    - name: recordPrefix
      expression: |-
        r'{"version":"v2","admission":true,"settings":{"source":{"kind":"inline"},"pins":["sha256:906b7898b66811ccd2712a858c9c43db5309e04922183642d8a98449bde1169e"],"image":"registry.example/installer:3","allContainers":true,"mountPath":"/etc/trustbundle","store":true,"allClients":true},"installers":["nvcf-trust-bundle-install"],"volumes":["nvcf-transport-trust-bundle","nvcf-trust-merged-certs"],"env":{"CURL_CA_BUNDLE":"/etc/trustbundle/ca-certificates.crt","GIT_SSL_CAINFO":"/etc/trustbundle/ca-certificates.crt","GRPC_DEFAULT_SSL_ROOTS_FILE_PATH":"/etc/trustbundle/ca-certificates.crt","HEX_CACERTS_PATH":"/etc/trustbundle/ca-certificates.crt","JDK_JAVA_OPTIONS":"-Djavax.net.ssl.trustStore=/etc/trustbundle/java/cacerts -Djavax.net.ssl.trustStorePassword=changeit","MAMBA_SSL_VERIFY":"/etc/trustbundle/ca-certificates.crt","NIX_SSL_CERT_FILE":"/etc/trustbundle/ca-certificates.crt","NODE_EXTRA_CA_CERTS":"/etc/trustbundle/ca-certificates.crt","PERL_LWP_SSL_CA_FILE":"/etc/trustbundle/ca-certificates.crt","REQUESTS_CA_BUNDLE":"/etc/trustbundle/ca-certificates.crt","SSL_CERT_DIR":"/etc/trustbundle","SSL_CERT_FILE":"/etc/trustbundle/ca-certificates.crt","STARGATE_TLS_CERT_PATH":"/etc/trustbundle/ca-certificates.crt"},"mounts":["/etc/trustbundle","/etc/ssl/certs","/etc/pki/ca-trust/extracted","/var/lib/ca-certificates"]'

    # What it has.
    - name: oldRecord
      expression: |-
        object.metadata.?annotations[?"trustbundle.github.io/wiring"].orValue("")
    - name: initContainers
      expression: |-
        object.spec.?initContainers.orValue([])
    - name: hasInstaller
      expression: |-
        variables.initContainers.exists(c, c.name == "nvcf-trust-bundle-install")
    - name: leftAlone
      expression: |-
        variables.hasInstaller ? !variables.oldRecord.startsWith(variables.recordPrefix) :
          object.spec.containers.exists(c, c.name == "nvcf-trust-bundle-install") ||
          object.spec.?volumes.orValue([]).exists(v, v.name in ["nvcf-transport-trust-bundle", "nvcf-trust-merged-certs"])
    - name: excluded
      expression: |-
        [] + string(object.metadata.?annotations[?"trustbundle.github.io/exclude"].orValue("")).split(",").map(name, name.trim())
    - name: containers
      expression: |-
        (variables.initContainers.transformList(i, c, {"at": dyn("/spec/initContainers/" + string(i)), "spec": dyn(c)}) +
          object.spec.containers.transformList(i, c, {"at": dyn("/spec/containers/" + string(i)), "spec": dyn(c)})
        ).filter(c, c.spec.name != "nvcf-trust-bundle-install").map(c, {
          "at": c.at,
          "spec": c.spec,
          "env": dyn(c.spec.?env.orValue([])),
          "mounts": dyn(c.spec.?volumeMounts.orValue([])),
          "oldEntry": dyn((string(variables.oldRecord).split('{"name":"' + string(c.spec.name) + '"') + ["", ""])[1].split("}")[0]),
          "wasServed": dyn(variables.hasInstaller && c.spec.?volumeMounts.orValue([]).exists(m, m.name == "nvcf-trust-merged-certs"))
        })
    # In ourEnv and ourMounts, an item that is not ours is "", so that the indexes hold.
    - name: inspected
      expression: |-
        variables.containers.map(c, {
          "at": c.at,
          "spec": c.spec,
          "ourEnv": dyn(!c.wasServed ? [] : c.env.map(e,
            e.name in variables.clientVariables && e.?value.orValue("") == variables.clientVariables[e.name] &&
              !c.oldEntry.contains('"' + string(e.name) + '"') ? string(e.name) : "")),
          "ourMounts": dyn(!c.wasServed ? [] : c.mounts.map(m,
            m.name == "nvcf-trust-merged-certs" && m.mountPath in variables.mountPaths ? string(m.mountPath) : "")),
          "ownEnv": dyn(c.env.filter(e, e.name in variables.clientVariables &&
              !(c.wasServed && e.?value.orValue("") == variables.clientVariables[e.name] && !c.oldEntry.contains('"' + string(e.name) + '"'))
            ).map(e, string(e.name)) +
            c.env.filter(e, e.name == "JAVA_TOOL_OPTIONS" && !(e.name in variables.clientVariables) &&
              e.?value.orValue("").contains("-Djavax.net.ssl.trustStore=")).map(e, "JDK_JAVA_OPTIONS")),
          "ownPaths": dyn((c.mounts.filter(m, m.name != "nvcf-trust-merged-certs" || !(m.mountPath in variables.mountPaths)).map(m, string(m.mountPath)) +
              c.spec.?volumeDevices.orValue([]).map(d, string(d.devicePath))
            ).map(path, path.split("/").filter(step, step != "" && step != ".").map(step, "/" + step).join() + "/"))
        })
    - name: judged
      expression: |-
        variables.inspected.map(c, {
          "found": dyn(c),
          "asked": dyn(!(c.spec.name in variables.excluded)),
          "taken": dyn(variables.mountPaths.filter(ours,
            c.ownPaths.exists(path, path.startsWith(ours + "/") || (ours + "/").startsWith(path))))
        })

    # What each container is to have: "except" lists the variables and paths that it does not get.
    - name: plans
      expression: |-
        variables.judged.map(j, {
          "at": j.found.at,
          "spec": j.found.spec,
          "ourEnv": j.found.ourEnv,
          "ourMounts": j.found.ourMounts,
          "served": dyn(j.asked && !(variables.mountPaths[0] in j.taken)),
          "except": dyn(["STARGATE_TLS_CERT_PATH", "SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "SSL_CERT_DIR", "JDK_JAVA_OPTIONS", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "PERL_LWP_SSL_CA_FILE", "MAMBA_SSL_VERIFY", "NIX_SSL_CERT_FILE", "HEX_CACERTS_PATH"].filter(name, name in j.found.ownEnv) +
            variables.mountPaths.filter(path, path in j.taken || path == "/var/lib/ca-certificates" && "/etc/ssl/certs" in j.taken))
        })
    - name: served
      expression: |-
        variables.plans.filter(p, p.served)
    - name: newPullSecrets
      expression: |-
        variables.pullSecrets.map(name, string(name)).filter(name, !object.spec.?imagePullSecrets.orValue([]).exists(s, s.?name.orValue("") == name))
    - name: record
      expression: |-
        variables.recordPrefix + (variables.hasInstaller ?
          string(variables.oldRecord).substring(variables.recordPrefix.size()).split(',"containers":')[0] :
          size(variables.newPullSecrets) == 0 ? "" : ',"pullSecrets":["' + variables.newPullSecrets.join('","') + '"]') +
        ',"containers":[' + variables.served.map(p, '{"name":"' + string(p.spec.name) + '"' +
          (size(p.except) == 0 ? "" : ',"except":["' + p.except.map(item, string(item)).join('","') + '"]') + "}").join(",") + "]}"

    # The installer takes the CPU and the memory of the largest served container.
    - name: cpus
      expression: |-
        variables.served.map(p, quantity(string(p.spec.?resources.?requests.?cpu.orValue("0"))).asApproximateFloat())
    - name: memories
      expression: |-
        variables.served.map(p, quantity(string(p.spec.?resources.?requests.?memory.orValue("0"))).asApproximateFloat())
    - name: mostCPU
      expression: |-
        variables.served[variables.cpus.indexOf(variables.cpus.max())].spec
    - name: mostMemory
      expression: |-
        variables.served[variables.memories.indexOf(variables.memories.max())].spec
    - name: resources
      expression: |-
        {
          "requests": {?"cpu": variables.mostCPU.?resources.?requests.?cpu, ?"memory": variables.mostMemory.?resources.?requests.?memory},
          "limits": {?"cpu": variables.mostCPU.?resources.?limits.?cpu, ?"memory": variables.mostMemory.?resources.?limits.?memory}
        }
    - name: user
      expression: |-
        object.spec.?securityContext.?runAsUser.orValue(0) == 0 ? dyn(65532) : object.spec.securityContext.runAsUser
    - name: installer
      expression: |-
        {
          "name": dyn("nvcf-trust-bundle-install"),
          "image": dyn("registry.example/installer:3"),
          "command": dyn(["/usr/bin/nvcf-trust-bundle-install"]),
          "args": dyn([
            "--system-bundle",
            "/etc/ssl/certs/ca-certificates.crt",
            "--trust-bundle",
            "/nvcf/trust/nvcf-ca-bundle.pem",
            "--output-dir",
            "/merged-certs",
            "--distribution-paths",
            "--expected-fingerprint",
            "sha256:906b7898b66811ccd2712a858c9c43db5309e04922183642d8a98449bde1169e",
            "--receipt",
            "/dev/termination-log"
          ]),
          "volumeMounts": dyn([
            {"name": dyn("nvcf-transport-trust-bundle"), "mountPath": dyn("/nvcf/trust"), "readOnly": dyn(true)},
            {"name": dyn("nvcf-trust-merged-certs"), "mountPath": dyn("/merged-certs")}
          ]),
          "resources": dyn(variables.resources),
          "securityContext": dyn({
            "runAsNonRoot": dyn(true),
            "runAsUser": dyn(variables.user),
            "allowPrivilegeEscalation": dyn(false),
            "readOnlyRootFilesystem": dyn(true),
            "capabilities": dyn({"drop": dyn(["ALL"])}),
            "seccompProfile": dyn({"type": dyn("RuntimeDefault")})
          }),
          "terminationMessagePolicy": dyn("FallbackToLogsOnError")
        }
    - name: installerIndex
      expression: |-
        variables.initContainers.map(c, string(c.name)).indexOf("nvcf-trust-bundle-install")
    - name: foreignMounts
      expression: |-
        variables.initContainers[variables.installerIndex].?volumeMounts.orValue([]).transformList(i, m,
          !(m.name in ["nvcf-transport-trust-bundle", "nvcf-trust-merged-certs"]) && !m.mountPath.startsWith("/var/run/secrets/"), i)
    - name: firstServedIndex
      expression: |-
        (variables.initContainers.transformList(i, c, variables.served.exists(p, p.spec.name == c.name), i) + [size(variables.initContainers)])[0]
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          variables.leftAlone || !variables.hasInstaller && size(variables.served) == 0 ? [] :

          // Make way for what a webhook has added since the first call.
          variables.plans.filter(p, "HEX_CACERTS_PATH" in p.ourEnv && (!p.served || "HEX_CACERTS_PATH" in p.except)).map(p,
            JSONPatch{op: "remove", path: p.at + "/env/" + string(p.ourEnv.map(x, string(x)).indexOf("HEX_CACERTS_PATH"))}) +
          variables.plans.filter(p, "NIX_SSL_CERT_FILE" in p.ourEnv && (!p.served || "NIX_SSL_CERT_FILE" in p.except)).map(p,
            JSONPatch{op: "remove", path: p.at + "/env/" + string(p.ourEnv.map(x, string(x)).indexOf("NIX_SSL_CERT_FILE"))}) +
          variables.plans.filter(p, "MAMBA_SSL_VERIFY" in p.ourEnv && (!p.served || "MAMBA_SSL_VERIFY" in p.except)).map(p,
            JSONPatch{op: "remove", path: p.at + "/env/" + string(p.ourEnv.map(x, string(x)).indexOf("MAMBA_SSL_VERIFY"))}) +
          variables.plans.filter(p, "PERL_LWP_SSL_CA_FILE" in p.ourEnv && (!p.served || "PERL_LWP_SSL_CA_FILE" in p.except)).map(p,
            JSONPatch{op: "remove", path: p.at + "/env/" + string(p.ourEnv.map(x, string(x)).indexOf("PERL_LWP_SSL_CA_FILE"))}) +
          variables.plans.filter(p, "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH" in p.ourEnv && (!p.served || "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH" in p.except)).map(p,
            JSONPatch{op: "remove", path: p.at + "/env/" + string(p.ourEnv.map(x, string(x)).indexOf("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"))}) +
          variables.plans.filter(p, "JDK_JAVA_OPTIONS" in p.ourEnv && (!p.served || "JDK_JAVA_OPTIONS" in p.except)).map(p,
            JSONPatch{op: "remove", path: p.at + "/env/" + string(p.ourEnv.map(x, string(x)).indexOf("JDK_JAVA_OPTIONS"))}) +
          variables.plans.filter(p, "SSL_CERT_DIR" in p.ourEnv && (!p.served || "SSL_CERT_DIR" in p.except)).map(p,
            JSONPatch{op: "remove", path: p.at + "/env/" + string(p.ourEnv.map(x, string(x)).indexOf("SSL_CERT_DIR"))}) +
          variables.plans.filter(p, "NODE_EXTRA_CA_CERTS" in p.ourEnv && (!p.served || "NODE_EXTRA_CA_CERTS" in p.except)).map(p,
            JSONPatch{op: "remove", path: p.at + "/env/" + string(p.ourEnv.map(x, string(x)).indexOf("NODE_EXTRA_CA_CERTS"))}) +
          variables.plans.filter(p, "GIT_SSL_CAINFO" in p.ourEnv && (!p.served || "GIT_SSL_CAINFO" in p.except)).map(p,
            JSONPatch{op: "remove", path: p.at + "/env/" + string(p.ourEnv.map(x, string(x)).indexOf("GIT_SSL_CAINFO"))}) +
          variables.plans.filter(p, "REQUESTS_CA_BUNDLE" in p.ourEnv && (!p.served || "REQUESTS_CA_BUNDLE" in p.except)).map(p,
            JSONPatch{op: "remove", path: p.at + "/env/" + string(p.ourEnv.map(x, string(x)).indexOf("REQUESTS_CA_BUNDLE"))}) +
          variables.plans.filter(p, "CURL_CA_BUNDLE" in p.ourEnv && (!p.served || "CURL_CA_BUNDLE" in p.except)).map(p,
            JSONPatch{op: "remove", path: p.at + "/env/" + string(p.ourEnv.map(x, string(x)).indexOf("CURL_CA_BUNDLE"))}) +
          variables.plans.filter(p, "SSL_CERT_FILE" in p.ourEnv && (!p.served || "SSL_CERT_FILE" in p.except)).map(p,
            JSONPatch{op: "remove", path: p.at + "/env/" + string(p.ourEnv.map(x, string(x)).indexOf("SSL_CERT_FILE"))}) +
          variables.plans.filter(p, "STARGATE_TLS_CERT_PATH" in p.ourEnv && (!p.served || "STARGATE_TLS_CERT_PATH" in p.except)).map(p,
            JSONPatch{op: "remove", path: p.at + "/env/" + string(p.ourEnv.map(x, string(x)).indexOf("STARGATE_TLS_CERT_PATH"))}) +
          variables.plans.filter(p, "/var/lib/ca-certificates" in p.ourMounts && (!p.served || "/var/lib/ca-certificates" in p.except)).map(p,
            JSONPatch{op: "remove", path: p.at + "/volumeMounts/" + string(p.ourMounts.map(x, string(x)).indexOf("/var/lib/ca-certificates"))}) +
          variables.plans.filter(p, "/etc/pki/ca-trust/extracted" in p.ourMounts && (!p.served || "/etc/pki/ca-trust/extracted" in p.except)).map(p,
            JSONPatch{op: "remove", path: p.at + "/volumeMounts/" + string(p.ourMounts.map(x, string(x)).indexOf("/etc/pki/ca-trust/extracted"))}) +
          variables.plans.filter(p, "/etc/ssl/certs" in p.ourMounts && (!p.served || "/etc/ssl/certs" in p.except)).map(p,
            JSONPatch{op: "remove", path: p.at + "/volumeMounts/" + string(p.ourMounts.map(x, string(x)).indexOf("/etc/ssl/certs"))}) +
          variables.plans.filter(p, "/etc/trustbundle" in p.ourMounts && (!p.served || "/etc/trustbundle" in p.except)).map(p,
            JSONPatch{op: "remove", path: p.at + "/volumeMounts/" + string(p.ourMounts.map(x, string(x)).indexOf("/etc/trustbundle"))}) +

          // The variables and the mounts.
          variables.served.filter(p, !has(p.spec.env)).map(p, JSONPatch{op: "add", path: p.at + "/env", value: []}) +
          variables.served.filter(p, !("STARGATE_TLS_CERT_PATH" in p.ourEnv || "STARGATE_TLS_CERT_PATH" in p.except)).map(p,
            JSONPatch{op: "add", path: p.at + "/env/-", value: {"name": "STARGATE_TLS_CERT_PATH", "value": variables.clientVariables["STARGATE_TLS_CERT_PATH"]}}) +
          variables.served.filter(p, !("SSL_CERT_FILE" in p.ourEnv || "SSL_CERT_FILE" in p.except)).map(p,
            JSONPatch{op: "add", path: p.at + "/env/-", value: {"name": "SSL_CERT_FILE", "value": variables.clientVariables["SSL_CERT_FILE"]}}) +
          variables.served.filter(p, !("CURL_CA_BUNDLE" in p.ourEnv || "CURL_CA_BUNDLE" in p.except)).map(p,
            JSONPatch{op: "add", path: p.at + "/env/-", value: {"name": "CURL_CA_BUNDLE", "value": variables.clientVariables["CURL_CA_BUNDLE"]}}) +
          variables.served.filter(p, !("REQUESTS_CA_BUNDLE" in p.ourEnv || "REQUESTS_CA_BUNDLE" in p.except)).map(p,
            JSONPatch{op: "add", path: p.at + "/env/-", value: {"name": "REQUESTS_CA_BUNDLE", "value": variables.clientVariables["REQUESTS_CA_BUNDLE"]}}) +
          variables.served.filter(p, !("GIT_SSL_CAINFO" in p.ourEnv || "GIT_SSL_CAINFO" in p.except)).map(p,
            JSONPatch{op: "add", path: p.at + "/env/-", value: {"name": "GIT_SSL_CAINFO", "value": variables.clientVariables["GIT_SSL_CAINFO"]}}) +
          variables.served.filter(p, !("NODE_EXTRA_CA_CERTS" in p.ourEnv || "NODE_EXTRA_CA_CERTS" in p.except)).map(p,
            JSONPatch{op: "add", path: p.at + "/env/-", value: {"name": "NODE_EXTRA_CA_CERTS", "value": variables.clientVariables["NODE_EXTRA_CA_CERTS"]}}) +
          variables.served.filter(p, !("SSL_CERT_DIR" in p.ourEnv || "SSL_CERT_DIR" in p.except)).map(p,
            JSONPatch{op: "add", path: p.at + "/env/-", value: {"name": "SSL_CERT_DIR", "value": variables.clientVariables["SSL_CERT_DIR"]}}) +
          variables.served.filter(p, !("JDK_JAVA_OPTIONS" in p.ourEnv || "JDK_JAVA_OPTIONS" in p.except)).map(p,
            JSONPatch{op: "add", path: p.at + "/env/-", value: {"name": "JDK_JAVA_OPTIONS", "value": variables.clientVariables["JDK_JAVA_OPTIONS"]}}) +
          variables.served.filter(p, !("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH" in p.ourEnv || "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH" in p.except)).map(p,
            JSONPatch{op: "add", path: p.at + "/env/-", value: {"name": "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "value": variables.clientVariables["GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"]}}) +
          variables.served.filter(p, !("PERL_LWP_SSL_CA_FILE" in p.ourEnv || "PERL_LWP_SSL_CA_FILE" in p.except)).map(p,
            JSONPatch{op: "add", path: p.at + "/env/-", value: {"name": "PERL_LWP_SSL_CA_FILE", "value": variables.clientVariables["PERL_LWP_SSL_CA_FILE"]}}) +
          variables.served.filter(p, !("MAMBA_SSL_VERIFY" in p.ourEnv || "MAMBA_SSL_VERIFY" in p.except)).map(p,
            JSONPatch{op: "add", path: p.at + "/env/-", value: {"name": "MAMBA_SSL_VERIFY", "value": variables.clientVariables["MAMBA_SSL_VERIFY"]}}) +
          variables.served.filter(p, !("NIX_SSL_CERT_FILE" in p.ourEnv || "NIX_SSL_CERT_FILE" in p.except)).map(p,
            JSONPatch{op: "add", path: p.at + "/env/-", value: {"name": "NIX_SSL_CERT_FILE", "value": variables.clientVariables["NIX_SSL_CERT_FILE"]}}) +
          variables.served.filter(p, !("HEX_CACERTS_PATH" in p.ourEnv || "HEX_CACERTS_PATH" in p.except)).map(p,
            JSONPatch{op: "add", path: p.at + "/env/-", value: {"name": "HEX_CACERTS_PATH", "value": variables.clientVariables["HEX_CACERTS_PATH"]}}) +
          variables.served.filter(p, !has(p.spec.volumeMounts)).map(p, JSONPatch{op: "add", path: p.at + "/volumeMounts", value: []}) +
          variables.served.filter(p, !("/etc/trustbundle" in p.ourMounts || "/etc/trustbundle" in p.except)).map(p,
            JSONPatch{op: "add", path: p.at + "/volumeMounts/-", value: {"name": dyn("nvcf-trust-merged-certs"), "mountPath": dyn("/etc/trustbundle"), "readOnly": dyn(true)}}) +
          variables.served.filter(p, !("/etc/ssl/certs" in p.ourMounts || "/etc/ssl/certs" in p.except)).map(p,
            JSONPatch{op: "add", path: p.at + "/volumeMounts/-", value: {"name": dyn("nvcf-trust-merged-certs"), "mountPath": dyn("/etc/ssl/certs"), "readOnly": dyn(true)}}) +
          variables.served.filter(p, !("/etc/pki/ca-trust/extracted" in p.ourMounts || "/etc/pki/ca-trust/extracted" in p.except)).map(p,
            JSONPatch{op: "add", path: p.at + "/volumeMounts/-", value: {"name": dyn("nvcf-trust-merged-certs"), "mountPath": dyn("/etc/pki/ca-trust/extracted"), "readOnly": dyn(true)}}) +
          variables.served.filter(p, !("/var/lib/ca-certificates" in p.ourMounts || "/var/lib/ca-certificates" in p.except)).map(p,
            JSONPatch{op: "add", path: p.at + "/volumeMounts/-", value: {"name": dyn("nvcf-trust-merged-certs"), "mountPath": dyn("/var/lib/ca-certificates"), "readOnly": dyn(true)}}) +

          // The annotations.
          (has(object.metadata.annotations) ? [] : [JSONPatch{op: "add", path: "/metadata/annotations", value: {}}]) +
          [JSONPatch{op: "add", path: "/metadata/annotations/trustbundle.github.io~1wiring", value: variables.record}] +
          [JSONPatch{op: "add", path: "/metadata/annotations/trustbundle.github.io~1ca", value: variables.privateCAs}] +

          // The installer: at a second call it only loses foreign mounts, and stays ahead.
          (variables.hasInstaller ?
            variables.foreignMounts.transformList(i, unused, JSONPatch{op: "remove", path: "/spec/initContainers/" + string(variables.installerIndex) +
              "/volumeMounts/" + string(variables.foreignMounts[size(variables.foreignMounts) - 1 - i])}) +
            (variables.installerIndex < variables.firstServedIndex ? [] : [JSONPatch{op: "move",
              from: "/spec/initContainers/" + string(variables.installerIndex), path: "/spec/initContainers/" + string(variables.firstServedIndex)}])
          :
            (has(object.spec.initContainers) ? [] : [JSONPatch{op: "add", path: "/spec/initContainers", value: []}]) +
            [JSONPatch{op: "add", path: "/spec/initContainers/0", value: variables.installer}] +
            (has(object.spec.imagePullSecrets) ? [] : [JSONPatch{op: "add", path: "/spec/imagePullSecrets", value: []}]) +
            variables.newPullSecrets.map(name, JSONPatch{op: "add", path: "/spec/imagePullSecrets/-", value: {"name": name}}) +
            (has(object.spec.volumes) ? [] : [JSONPatch{op: "add", path: "/spec/volumes", value: []}]) +
            [JSONPatch{op: "add", path: "/spec/volumes/-", value: {
              "name": dyn("nvcf-transport-trust-bundle"),
              "downwardAPI": dyn({
                "items": dyn([
                  {
                    "path": dyn("nvcf-ca-bundle.pem"),
                    "fieldRef": dyn({"fieldPath": dyn("metadata.annotations['trustbundle.github.io/ca']")})
                  }
                ])
              })
            }}] +
            [JSONPatch{op: "add", path: "/spec/volumes/-", value: {"name": dyn("nvcf-trust-merged-certs"), "emptyDir": dyn({"medium": dyn("Memory")})}}]
          )
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: "trustbundle-namespaces"
spec:
  policyName: "trustbundle"
  matchResources:
    namespaceSelector:
      matchLabels: {trustbundle.github.io/inject: enabled}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: "trustbundle-pods"
spec:
  policyName: "trustbundle"
  matchResources:
    namespaceSelector:
      matchExpressions:
        - {key: trustbundle.github.io/inject, operator: NotIn, values: [enabled]}
    objectSelector:
      matchLabels: {trustbundle.github.io/inject: enabled}
