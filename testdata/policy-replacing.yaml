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
    - name: no-other-profile
      expression: |-
        object.metadata.?labels[?"trustbundle.github.io/inject"].orValue("") in ["", "enabled"]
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
          "JDK_JAVA_OPTIONS": "-Djavax.net.ssl.trustStore=/etc/trustbundle/java/cacerts -Djavax.net.ssl.trustStorePassword=",
          "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH": "/etc/trustbundle/ca-certificates.crt",
          "PERL_LWP_SSL_CA_FILE": "/etc/trustbundle/ca-certificates.crt",
          "MAMBA_SSL_VERIFY": "/etc/trustbundle/ca-certificates.crt",
          "NIX_SSL_CERT_FILE": "/etc/trustbundle/ca-certificates.crt",
          "HEX_CACERTS_PATH": "/etc/trustbundle/ca-certificates.crt"
        }
    - name: pullSecrets
      expression: |-
        []
    - name: recordPrefix
      expression: |-
        r'{"version":"v2","admission":true,"settings":{"source":{"kind":"inline"},"pins":["sha256:906b7898b66811ccd2712a858c9c43db5309e04922183642d8a98449bde1169e"],"image":"registry.example/installer:3","allContainers":true,"mountPath":"/etc/trustbundle","store":true,"allClients":true},"installers":["nvcf-trust-bundle-install"],"volumes":["nvcf-transport-trust-bundle","nvcf-trust-merged-certs"],"env":{'

    # What it has, and what it chooses.
    - name: annotations
      expression: |-
        dyn(object.metadata.?annotations.orValue({}))
    - name: oldRecord
      expression: |-
        string(variables.annotations[?"trustbundle.github.io/wiring"].orValue(""))
    - name: initContainers
      expression: |-
        object.spec.?initContainers.orValue([])
    - name: volumeNames
      expression: |-
        object.spec.?volumes.orValue([]).map(v, string(v.name))
    - name: hasInstaller
      expression: |-
        variables.initContainers.exists(c, c.name == "nvcf-trust-bundle-install")
    - name: containers
      expression: |-
        (variables.initContainers.transformList(i, c, !(c.name == "nvcf-trust-bundle-install"), {"at": dyn("/spec/initContainers/" + string(i)), "spec": dyn(c)}) +
          object.spec.containers.transformList(i, c, {"at": dyn("/spec/containers/" + string(i)), "spec": dyn(c)})
        ).map(c, {"at": c.at, "spec": c.spec, "env": dyn(c.spec.?env.orValue([])), "mounts": dyn(c.spec.?volumeMounts.orValue([]))})
    - name: excluded
      expression: |-
        [] + string(variables.annotations[?"trustbundle.github.io/exclude"].orValue("")).findAll(r'[^,\s]([^,]*[^,\s])?', 256)
    - name: asked
      expression: |-
        variables.containers.map(c, !(c.spec.name in variables.excluded))
    - name: withoutEnv
      expression: |-
        string(variables.annotations[?"trustbundle.github.io/without-env"].orValue("")).findAll(r'[^,\s]([^,]*[^,\s])?', 256)
    - name: chosenEnv
      expression: |-
        ["STARGATE_TLS_CERT_PATH", "SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "SSL_CERT_DIR", "JDK_JAVA_OPTIONS", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "PERL_LWP_SSL_CA_FILE", "MAMBA_SSL_VERIFY", "NIX_SSL_CERT_FILE", "HEX_CACERTS_PATH"].filter(name, !(name in variables.withoutEnv))

    # The variables point into the first. Each of the others is left out where it is taken.
    - name: directories
      expression: |-
        ["/etc/trustbundle", "/etc/ssl/certs", "/etc/pki/ca-trust/extracted", "/var/lib/ca-certificates"]
    - name: mountsField
      expression: |-
        r'},"mounts":["/etc/trustbundle","/etc/ssl/certs","/etc/pki/ca-trust/extracted","/var/lib/ca-certificates"]'
    - name: isInTheWay
      expression: |-
        variables.hasInstaller ? !variables.oldRecord.startsWith(variables.recordPrefix) || !variables.oldRecord.contains(variables.mountsField) :
          variables.oldRecord != "" || object.spec.containers.exists(c, c.name == "nvcf-trust-bundle-install") ||
          sets.intersects(variables.volumeNames, ["nvcf-transport-trust-bundle", "nvcf-trust-merged-certs"])
    - name: ourMounts
      expression: |-
        variables.containers.map(c, !variables.hasInstaller ? [] :
          c.mounts.transformList(j, m, m.name == "nvcf-trust-merged-certs" && m.mountPath in variables.directories && !has(m.subPath), j))
    - name: oldEnv
      expression: |-
        ["STARGATE_TLS_CERT_PATH", "SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "SSL_CERT_DIR", "JDK_JAVA_OPTIONS", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "PERL_LWP_SSL_CA_FILE", "MAMBA_SSL_VERIFY", "NIX_SSL_CERT_FILE", "HEX_CACERTS_PATH"].filter(name, variables.oldRecord.contains('"' + name + '":'))
    - name: oldEntries
      expression: |-
        variables.oldRecord.split('{"name":').map(entry, entry.split("}")[0])
    - name: ourEnv
      expression: |-
        variables.containers.transformList(i, c, size(variables.ourMounts[i]) == 0 ? [] :
          [variables.oldEntries.filter(entry, entry.startsWith('"' + string(c.spec.name) + '"')).join()].map(entry,
            c.env.transformList(j, e, e.name in variables.clientVariables && e.?value.orValue("") == variables.clientVariables[e.name] &&
              e.name in variables.oldEnv && !entry.contains('"' + string(e.name) + '"'), j))[0])

    # What each container has of its own. A path is in its shortest form, and ends in a slash.
    - name: ownEnv
      expression: |-
        variables.containers.transformList(i, c, c.env.transformList(j, e, e.name in variables.clientVariables && !(j in variables.ourEnv[i]), string(e.name)))
    - name: hasOwnJavaStore
      expression: |-
        variables.containers.transformList(i, c, c.env.transformList(j, e, e.name == "JAVA_TOOL_OPTIONS" && !(j in variables.ourEnv[i]), e)
          .exists(e, e.?value.orValue("").contains("-Djavax.net.ssl.trustStore=")))
    - name: writtenPaths
      expression: |-
        variables.containers.transformList(i, c, c.mounts.transformList(j, m, !(j in variables.ourMounts[i]), string(m.mountPath) + "/") +
          c.spec.?volumeDevices.orValue([]).map(d, string(d.devicePath) + "/"))
    # A step of a path stays unless it is "..", or a later ".." climbs above it.
    - name: ownPaths
      expression: |-
        variables.writtenPaths.map(paths, paths.map(path, path.matches("^(/[^/.][^/]*)*/$") ? string(path) :
          [path.split("/").filter(step, step != "" && step != ".")].map(steps,
            [steps.transformList(i, unused, steps.transformList(j, step, j <= i, step == ".." ? -1 : 1).sum())].map(depths,
              steps.transformList(i, step, step != ".." && depths.all(j, depth, j <= i || depth >= depths[i]), "/" + step).join() + "/"
            )[0])[0]))
    - name: ownPathLines
      expression: |-
        variables.ownPaths.map(paths, "\n" + paths.join("\n"))
    - name: places
      expression: |-
        (variables.directories + ["/etc/pki/tls/certs"]).map(dir, {"dir": dyn(dir), "above": dyn([dir.split("/")].map(steps,
          steps.transformList(i, unused, steps.transformList(j, step, j <= i, step + "/").join()))[0])})
    - name: overlapped
      expression: |-
        variables.ownPaths.transformList(i, paths, variables.places.filter(place,
          variables.ownPathLines[i].contains("\n" + string(place.dir) + "/") || sets.intersects(place.above, paths)).map(place, string(place.dir)))
    - name: taken
      expression: |-
        variables.overlapped.map(dirs, dirs + ("/etc/pki/tls/certs" in dirs ? ["/etc/ssl/certs"] : []))
    - name: freeDirectories
      expression: |-
        variables.taken.map(taken, variables.directories.filter(dir, !(dir in taken) &&
          !(dir == "/var/lib/ca-certificates" && "/etc/ssl/certs" in taken && "/etc/ssl/certs" in variables.directories)))
    # These variables would hide a CA or a bundle that the container mounts into a system store.
    - name: hidingEnv
      expression: |-
        variables.ownPaths.transformList(i, paths,
          (sets.intersects(["/etc/ssl/certs/ca-certificates.crt/", "/etc/ssl/certs/", "/etc/ssl/", "/etc/", "/etc/pki/tls/certs/ca-bundle.crt/", "/etc/pki/tls/certs/", "/etc/pki/tls/", "/etc/pki/", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem/", "/etc/pki/ca-trust/extracted/pem/", "/etc/pki/ca-trust/extracted/", "/etc/pki/ca-trust/", "/etc/ssl/ca-bundle.pem/", "/etc/ssl/cert.pem/", "/etc/pki/tls/cert.pem/", "/var/lib/ca-certificates/ca-bundle.pem/", "/var/lib/ca-certificates/", "/etc/ssl/certs/ca-bundle.crt/"], paths) ? ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "PERL_LWP_SSL_CA_FILE", "MAMBA_SSL_VERIFY", "NIX_SSL_CERT_FILE", "HEX_CACERTS_PATH", "HTTPLIB2_CA_CERTS"] : []) +
          (sets.intersects(["/etc/ssl/certs/", "/etc/ssl/", "/etc/", "/etc/pki/tls/certs/", "/etc/pki/tls/", "/etc/pki/", "/etc/pki/ca-trust/extracted/pem/directory-hash/", "/etc/pki/ca-trust/extracted/pem/", "/etc/pki/ca-trust/extracted/", "/etc/pki/ca-trust/", "/var/lib/ca-certificates/pem/", "/var/lib/ca-certificates/", "/var/lib/ca-certificates/openssl/"], paths) ||
            variables.ownPathLines[i].contains("\n/etc/ssl/certs/") ||
            variables.ownPathLines[i].contains("\n/etc/pki/tls/certs/") ||
            variables.ownPathLines[i].contains("\n/etc/pki/ca-trust/extracted/pem/directory-hash/") ||
            variables.ownPathLines[i].contains("\n/var/lib/ca-certificates/pem/") ||
            variables.ownPathLines[i].contains("\n/var/lib/ca-certificates/openssl/") ? ["SSL_CERT_DIR"] : []) +
          (sets.intersects(["/etc/ssl/certs/java/cacerts/", "/etc/ssl/certs/java/", "/etc/ssl/certs/", "/etc/ssl/", "/etc/", "/etc/ssl/certs/adoptium/cacerts/", "/etc/ssl/certs/adoptium/", "/etc/pki/ca-trust/extracted/java/cacerts/", "/etc/pki/ca-trust/extracted/java/", "/etc/pki/ca-trust/extracted/", "/etc/pki/ca-trust/", "/etc/pki/", "/etc/pki/java/cacerts/", "/etc/pki/java/", "/var/lib/ca-certificates/java-cacerts/", "/var/lib/ca-certificates/"], paths) ? ["JDK_JAVA_OPTIONS"] : []) +
          (variables.hasOwnJavaStore[i] ? ["JDK_JAVA_OPTIONS"] : []))
    - name: newPullSecrets
      expression: |-
        variables.hasInstaller ? [] :
          variables.pullSecrets.map(name, string(name)).filter(name, !object.spec.?imagePullSecrets.orValue([]).exists(s, s.?name.orValue("") == name))
    - name: addedPullSecrets
      expression: |-
        variables.hasInstaller ? (variables.oldRecord.split(',"pullSecrets":[') + [""])[1].split("]")[0].findAll('[^",]+') : variables.newPullSecrets
    - name: pullSecretsField
      expression: |-
        size(variables.addedPullSecrets) == 0 ? "" : ',"pullSecrets":["' + variables.addedPullSecrets.join('","') + '"]'

    # What each container is to have.
    - name: served
      expression: |-
        variables.asked.transformList(i, asked, asked && variables.directories[0] in variables.freeDirectories[i])
    - name: wantedEnv
      expression: |-
        variables.served.transformList(i, served, !served ? [] :
          variables.chosenEnv.filter(name, !(name in variables.ownEnv[i] || name in variables.hidingEnv[i])))
    - name: wantedMounts
      expression: |-
        variables.served.transformList(i, served, !served ? [] :
          variables.freeDirectories[i].map(dir, "nvcf-trust-merged-certs\t" + dir + "\t\ttrue"))
    - name: keptSteps
      expression: |-
        true in variables.served ? ["nvcf-trust-bundle-install"] : []
    - name: staleVolumes
      expression: |-
        true in variables.served ? [] : ["nvcf-transport-trust-bundle", "nvcf-trust-merged-certs"]
    - name: exceptions
      expression: |-
        variables.served.transformList(i, unused, variables.chosenEnv.filter(name, !(name in variables.wantedEnv[i])) +
          variables.directories.filter(dir, !(dir in variables.freeDirectories[i])))
    - name: record
      expression: |-
        variables.recordPrefix + [
          r'"CURL_CA_BUNDLE":"/etc/trustbundle/ca-certificates.crt"',
          r'"GIT_SSL_CAINFO":"/etc/trustbundle/ca-certificates.crt"',
          r'"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH":"/etc/trustbundle/ca-certificates.crt"',
          r'"HEX_CACERTS_PATH":"/etc/trustbundle/ca-certificates.crt"',
          r'"JDK_JAVA_OPTIONS":"-Djavax.net.ssl.trustStore=/etc/trustbundle/java/cacerts -Djavax.net.ssl.trustStorePassword="',
          r'"MAMBA_SSL_VERIFY":"/etc/trustbundle/ca-certificates.crt"',
          r'"NIX_SSL_CERT_FILE":"/etc/trustbundle/ca-certificates.crt"',
          r'"NODE_EXTRA_CA_CERTS":"/etc/trustbundle/ca-certificates.crt"',
          r'"PERL_LWP_SSL_CA_FILE":"/etc/trustbundle/ca-certificates.crt"',
          r'"REQUESTS_CA_BUNDLE":"/etc/trustbundle/ca-certificates.crt"',
          r'"SSL_CERT_DIR":"/etc/trustbundle"',
          r'"SSL_CERT_FILE":"/etc/trustbundle/ca-certificates.crt"',
          r'"STARGATE_TLS_CERT_PATH":"/etc/trustbundle/ca-certificates.crt"'
        ].filter(field, !(field.split('"')[1] in variables.withoutEnv)).join(",") + variables.mountsField + variables.pullSecretsField +
        ',"containers":[' + variables.containers.transformList(i, c, variables.served[i], '{"name":"' + string(c.spec.name) + '"' +
          (size(variables.exceptions[i]) == 0 ? "" : ',"except":["' + variables.exceptions[i].join('","') + '"]') + "}").join(",") + "]}"

    # What is to change. A mount is its volume, its path, its subPath and whether it is read-only.
    - name: isWanted
      expression: |-
        true in variables.served
    - name: hasEnv
      expression: |-
        variables.containers.transformList(i, c, variables.ourEnv[i].map(j, string(c.env[j].name)))
    - name: hasMounts
      expression: |-
        variables.containers.transformList(i, c, variables.ourMounts[i].map(j, c.mounts[j]).map(m,
          [string(m.name), string(m.mountPath), string(m.?subPath.orValue("")), string(m.?readOnly.orValue(false))].join("\t")))
    - name: staleItems
      expression: |-
        variables.initContainers.transformList(i, c, (c.name == "nvcf-trust-bundle-install") && !(c.name in variables.keptSteps), "/spec/initContainers/" + string(i)) +
        variables.containers.transformList(i, c, (
          variables.hasEnv[i].transformList(k, name, !(name in variables.wantedEnv[i]), string(c.at) + "/env/" + string(variables.ourEnv[i][k]) + "\n") +
          variables.hasMounts[i].transformList(k, mount, !(mount in variables.wantedMounts[i]), string(c.at) + "/volumeMounts/" + string(variables.ourMounts[i][k]) + "\n")
        ).join()).join().split("\n").filter(line, line != "") +
        variables.volumeNames.transformList(i, name, name in variables.staleVolumes, "/spec/volumes/" + string(i)) +
        object.spec.?imagePullSecrets.orValue([]).transformList(i, s,
          !variables.isWanted && s.?name.orValue("") in variables.addedPullSecrets, "/spec/imagePullSecrets/" + string(i))
    - name: newEnv
      expression: |-
        variables.containers.transformList(i, c, variables.wantedEnv[i].filter(name, !(name in variables.hasEnv[i])).map(name,
          string(c.at) + "\t" + name + "\n").join()).join().split("\n").filter(line, line != "").map(line, line.split("\t"))
    - name: newMounts
      expression: |-
        variables.containers.transformList(i, c, variables.wantedMounts[i].filter(mount, !(mount in variables.hasMounts[i])).map(mount,
          string(c.at) + "\t" + mount + "\n").join()).join().split("\n").filter(line, line != "").map(line, line.split("\t"))
    - name: annotationsFit
      expression: |-
        variables.annotations.transformList(key, value, key != "trustbundle.github.io/wiring" && key != "trustbundle.github.io/ca", size(key) + size(bytes(string(value)))).sum() +
          size(bytes(variables.record)) <= 261469
    - name: usesStaleVolume
      expression: |-
        size(variables.staleVolumes) > 0 && variables.containers.exists(i, c, c.mounts.exists(j, m,
          m.name.startsWith("nvcf-") && m.name in variables.staleVolumes && !(j in variables.ourMounts[i])))
    - name: leftAlone
      expression: |-
        variables.isInTheWay || variables.usesStaleVolume || (variables.isWanted ? !variables.annotationsFit : !variables.hasInstaller)
    - name: user
      expression: |-
        object.spec.?securityContext.?runAsUser.orValue(0) == 0 ? dyn(65532) : object.spec.securityContext.runAsUser

    # The installer takes the CPU and the memory of the largest served container.
    - name: servedSpecs
      expression: |-
        variables.containers.transformList(i, c, variables.served[i], c.spec)
    - name: cpus
      expression: |-
        variables.servedSpecs.map(c, quantity(string(c.?resources.?requests.?cpu.orValue("0"))).asApproximateFloat())
    - name: memories
      expression: |-
        variables.servedSpecs.map(c, quantity(string(c.?resources.?requests.?memory.orValue("0"))).asApproximateFloat())
    - name: mostCPU
      expression: |-
        variables.servedSpecs[variables.cpus.indexOf(variables.cpus.max())]
    - name: mostMemory
      expression: |-
        variables.servedSpecs[variables.memories.indexOf(variables.memories.max())]
    - name: resources
      expression: |-
        {
          "requests": {?"cpu": variables.mostCPU.?resources.?requests.?cpu, ?"memory": variables.mostMemory.?resources.?requests.?memory},
          "limits": {?"cpu": variables.mostCPU.?resources.?limits.?cpu, ?"memory": variables.mostMemory.?resources.?limits.?memory}
        }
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
        (variables.initContainers.transformList(i, c, variables.servedSpecs.exists(s, s.name == c.name), i) + [size(variables.initContainers)])[0]
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          variables.leftAlone ? [] :

          // The variables and the mounts. They go to the end of each list, so the indexes below hold.
          variables.containers.transformList(i, c, variables.served[i] && !has(c.spec.env), JSONPatch{op: "add", path: c.at + "/env", value: []}) +
          variables.newEnv.map(new,
            JSONPatch{op: "add", path: new[0] + "/env/-", value: {"name": string(new[1]), "value": variables.clientVariables[new[1]]}}) +
          variables.containers.transformList(i, c, variables.served[i] && !has(c.spec.volumeMounts),
            JSONPatch{op: "add", path: c.at + "/volumeMounts", value: []}) +
          variables.newMounts.map(new, JSONPatch{op: "add", path: new[0] + "/volumeMounts/-",
            value: {"name": dyn(new[1]), "mountPath": dyn(new[2]), "subPath": dyn(new[3]), "readOnly": dyn(new[4] == "true")}}) +

          // What is ours and no longer wanted goes, the last item first, so that each index holds.
          variables.staleItems.transformList(i, unused, JSONPatch{op: "remove", path: variables.staleItems[size(variables.staleItems) - 1 - i]}) +

          (!variables.isWanted ?
            ["trustbundle.github.io/wiring", "trustbundle.github.io/ca"].filter(key, key in variables.annotations).map(key,
              JSONPatch{op: "remove", path: "/metadata/annotations/" + jsonpatch.escapeKey(key)})
          :
            (has(object.metadata.annotations) ? [] : [JSONPatch{op: "add", path: "/metadata/annotations", value: {}}]) +
            [JSONPatch{op: "add", path: "/metadata/annotations/trustbundle.github.io~1wiring", value: variables.record}] +
            [JSONPatch{op: "add", path: "/metadata/annotations/trustbundle.github.io~1ca", value: variables.privateCAs}] +
            (has(object.spec.imagePullSecrets) ? [] : [JSONPatch{op: "add", path: "/spec/imagePullSecrets", value: []}]) +
            variables.newPullSecrets.map(name, JSONPatch{op: "add", path: "/spec/imagePullSecrets/-", value: {"name": name}}) +
            (has(object.spec.volumes) ? [] : [JSONPatch{op: "add", path: "/spec/volumes", value: []}]) +
            ("nvcf-transport-trust-bundle" in variables.volumeNames ? [] : [JSONPatch{op: "add", path: "/spec/volumes/-", value: {
              "name": dyn("nvcf-transport-trust-bundle"),
              "downwardAPI": dyn({
                "items": dyn([
                  {
                    "path": dyn("nvcf-ca-bundle.pem"),
                    "fieldRef": dyn({"fieldPath": dyn("metadata.annotations['trustbundle.github.io/ca']")})
                  }
                ])
              })
            }}]) +
            ("nvcf-trust-merged-certs" in variables.volumeNames ? [] : [JSONPatch{op: "add", path: "/spec/volumes/-", value: {"name": dyn("nvcf-trust-merged-certs"), "emptyDir": dyn({"medium": dyn("Memory")})}}]) +
            (has(object.spec.initContainers) ? [] : [JSONPatch{op: "add", path: "/spec/initContainers", value: []}]) +

            // At a second call the installer only loses foreign mounts, and stays ahead.
            (variables.hasInstaller ?
              variables.foreignMounts.transformList(i, unused, JSONPatch{op: "remove", path: "/spec/initContainers/" + string(variables.installerIndex) +
                "/volumeMounts/" + string(variables.foreignMounts[size(variables.foreignMounts) - 1 - i])}) +
              (variables.installerIndex < variables.firstServedIndex ? [] : [JSONPatch{op: "move",
                from: "/spec/initContainers/" + string(variables.installerIndex), path: "/spec/initContainers/" + string(variables.firstServedIndex)}])
            :
              [JSONPatch{op: "add", path: "/spec/initContainers/0", value: variables.installer}])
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
      matchLabels: {trustbundle.github.io/inject: "enabled"}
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
        - {key: trustbundle.github.io/inject, operator: NotIn, values: ["enabled"]}
    objectSelector:
      matchLabels: {trustbundle.github.io/inject: "enabled"}
