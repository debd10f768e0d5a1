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
          "STARGATE_TLS_CERT_PATH": "/etc/trustbundle/env/STARGATE_TLS_CERT_PATH",
          "SSL_CERT_FILE": "/etc/trustbundle/env/SSL_CERT_FILE",
          "CURL_CA_BUNDLE": "/etc/trustbundle/env/CURL_CA_BUNDLE",
          "REQUESTS_CA_BUNDLE": "/etc/trustbundle/env/REQUESTS_CA_BUNDLE",
          "GIT_SSL_CAINFO": "/etc/trustbundle/env/GIT_SSL_CAINFO",
          "NODE_EXTRA_CA_CERTS": "/etc/trustbundle/env/NODE_EXTRA_CA_CERTS",
          "SSL_CERT_DIR": "/etc/trustbundle/env/SSL_CERT_DIR",
          "JDK_JAVA_OPTIONS": "@/etc/trustbundle/env/JDK_JAVA_OPTIONS",
          "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH": "/etc/trustbundle/env/GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
          "PERL_LWP_SSL_CA_FILE": "/etc/trustbundle/env/PERL_LWP_SSL_CA_FILE",
          "NIX_SSL_CERT_FILE": "/etc/trustbundle/env/NIX_SSL_CERT_FILE",
          "HEX_CACERTS_PATH": "/etc/trustbundle/env/HEX_CACERTS_PATH",
          "DENO_CERT": "/etc/trustbundle/env/DENO_CERT",
          "HTTPLIB2_CA_CERTS": "/etc/trustbundle/env/HTTPLIB2_CA_CERTS"
        }
    - name: pullSecrets
      expression: |-
        []
    - name: recordPrefix
      expression: |-
        r'{"version":"v3","admission":true,"settings":{"source":{"kind":"inline"},"pins":["sha256:906b7898b66811ccd2712a858c9c43db5309e04922183642d8a98449bde1169e"],"image":"registry.example/installer:3","allContainers":true,"mountPath":"/etc/trustbundle","store":true,"allClients":true}'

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
        variables.initContainers.exists(c, c.name == "nvcf-trust-bundle-install" || c.name.startsWith("nvcf-trust-for-"))
    - name: containers
      expression: |-
        (variables.initContainers.transformList(i, c, !(c.name == "nvcf-trust-bundle-install" || c.name.startsWith("nvcf-trust-for-")), {"at": dyn("/spec/initContainers/" + string(i)), "spec": dyn(c)}) +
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
        ["STARGATE_TLS_CERT_PATH", "SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "SSL_CERT_DIR", "JDK_JAVA_OPTIONS", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "PERL_LWP_SSL_CA_FILE", "NIX_SSL_CERT_FILE", "HEX_CACERTS_PATH", "DENO_CERT", "HTTPLIB2_CA_CERTS"].filter(name, !(name in variables.withoutEnv))

    - name: withoutDirs
      expression: |-
        [] + string(variables.annotations[?"trustbundle.github.io/without-dir"].orValue("")).findAll(r'[^,\s]([^,]*[^,\s])?', 16)
    - name: candidateDirs
      expression: |-
        (["/etc/ssl/certs", "/usr/local/share/ca-certificates", "/etc/pki/ca-trust", "/var/lib/ca-certificates", "/etc/pki/trust"] + [] +
          string(variables.annotations[?"trustbundle.github.io/with-dir"].orValue("")).findAll(r'[^,\s]([^,]*[^,\s])?', 16).filter(dir,
            dir.matches(r'^(/[^/:,$\pC]+)+$') && !dir.matches(r'/\.\.?(/|$)') &&
            !(dir + "/").startsWith("/etc/trustbundle/") && !"/etc/trustbundle".startsWith(dir + "/"))
        ).map(dir, string(dir)).filter(dir, !(dir in variables.withoutDirs))
    # The variables point into the first. The others are the mirrors.
    - name: directories
      expression: |-
        ["/etc/trustbundle"] + variables.candidateDirs.transformList(i, dir, variables.candidateDirs.all(j, earlier,
          j >= i || !(dir + "/").startsWith(earlier + "/") && !earlier.startsWith(dir + "/")), dir)
    - name: ourVolumes
      expression: |-
        variables.volumeNames.filter(name, name in ["nvcf-transport-trust-bundle", "nvcf-trust-installer"] || name.startsWith("nvcf-trust-for-"))
    - name: isInTheWay
      expression: |-
        variables.hasInstaller ? !variables.oldRecord.startsWith(variables.recordPrefix) :
          variables.oldRecord != "" || object.spec.containers.exists(c, c.name == "nvcf-trust-bundle-install" || c.name.startsWith("nvcf-trust-for-")) || size(variables.ourVolumes) > 0
    - name: ourMounts
      expression: |-
        variables.containers.map(c, c.mounts.transformList(j, m, m.name.startsWith("nvcf-trust-for-") && m.mountPath == "/" + m.?subPath.orValue(""), j))
    - name: ourEnv
      expression: |-
        variables.containers.map(c, c.env.transformList(j, e, e.name in variables.clientVariables && e.?value.orValue("") == variables.clientVariables[e.name], j))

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
    - name: stepNames
      expression: |-
        variables.containers.map(c, string(c.spec.name)).map(name, "nvcf-trust-for-" + (size(name) <= 2 * 24 ? name :
          name.substring(0, 24) + name.substring(size(name) - 24)))
    - name: served
      expression: |-
        variables.stepNames.transformList(i, step, variables.asked[i] && "/etc/trustbundle" in variables.freeDirectories[i] &&
          variables.stepNames.indexOf(step) == variables.stepNames.lastIndexOf(step))
    - name: outrankedEnv
      expression: |-
        variables.containers.map(c, c.env.filter(e, e.name in ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "HTTPS_CA_FILE", "SSL_CERT_FILE"] &&
          e.?value.orValue("") != "/etc/trustbundle/env/" + e.name).map(e, string(e.name)))
    - name: wantedEnv
      expression: |-
        variables.served.transformList(i, served, !served ? [] : variables.chosenEnv.filter(name,
          !(name in variables.ownEnv[i] || name in variables.hidingEnv[i] ||
            name == "CURL_CA_BUNDLE" && "SSL_CERT_FILE" in variables.outrankedEnv[i] ||
            name == "REQUESTS_CA_BUNDLE" && "CURL_CA_BUNDLE" in variables.outrankedEnv[i] ||
            name == "PERL_LWP_SSL_CA_FILE" && "HTTPS_CA_FILE" in variables.outrankedEnv[i] ||
            name == "NIX_SSL_CERT_FILE" && "SSL_CERT_FILE" in variables.outrankedEnv[i])))
    - name: wantedMounts
      expression: |-
        variables.containers.transformList(i, c, !variables.served[i] ? [] : variables.freeDirectories[i].map(dir,
          [string(variables.stepNames[i]), string(dir), dir.substring(1),
            string(dir == "/etc/trustbundle" || c.spec.?securityContext.?readOnlyRootFilesystem.orValue(false))].join("\t")))
    - name: servedSteps
      expression: |-
        variables.stepNames.transformList(i, step, variables.served[i], string(step))
    # The container with the least name is the copier's model, or its step carries the CAs.
    - name: first
      expression: |-
        [variables.containers.map(c, string(c.spec.name))].map(names, names.indexOf(names.transformList(i, name, variables.served[i], name).min()))[0]
    - name: leaders
      expression: |-
        ["nvcf-trust-bundle-install"]
    - name: wantedSteps
      expression: |-
        size(variables.servedSteps) == 0 ? [] : variables.leaders + variables.servedSteps.filter(step, !(step in variables.leaders))
    - name: initNames
      expression: |-
        variables.initContainers.map(c, string(c.name))
    - name: stepsCanStay
      expression: |-
        sets.equivalent(variables.wantedSteps, variables.initContainers.filter(c, c.name == "nvcf-trust-bundle-install" || c.name.startsWith("nvcf-trust-for-")).map(c, string(c.name))) &&
        variables.containers.all(i, c, !variables.served[i] || !(c.spec.name in variables.initNames) ||
          variables.initNames.indexOf(variables.stepNames[i]) < variables.initNames.indexOf(string(c.spec.name))) &&
        variables.wantedSteps.all(step, variables.leaders.all(leader, variables.initNames.indexOf(leader) <= variables.initNames.indexOf(step)))
    # The copier is never written again, since a registry's mirror may have changed its image.
    - name: keptSteps
      expression: |-
        variables.stepsCanStay ? variables.wantedSteps : variables.wantedSteps.filter(step, step == "nvcf-trust-bundle-install" && step in variables.initNames)
    - name: staleVolumes
      expression: |-
        variables.ourVolumes.filter(name, size(variables.servedSteps) == 0 || name.startsWith("nvcf-trust-for-") && !(name in variables.servedSteps))
    - name: record
      expression: |-
        variables.recordPrefix + variables.pullSecretsField + "}"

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
        variables.initContainers.transformList(i, c, (c.name == "nvcf-trust-bundle-install" || c.name.startsWith("nvcf-trust-for-")) && !(c.name in variables.keptSteps), "/spec/initContainers/" + string(i)) +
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
          size(bytes(variables.record)) <= 262092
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

    # A step has a request or a limit wherever its container has one, but small ones.
    - name: amounts
      expression: |-
        variables.containers.map(c, {"cpu": "250m", "memory": "64Mi"}.transformMap(resource, most,
          [[string(c.spec.?resources.?requests[?resource].orValue("")), string(c.spec.?resources.?limits[?resource].orValue(""))]].map(own,
            resource == "memory" && own[1] != "" && own[1] != "0" && quantity(own[1]).isLessThan(quantity("32Mi")) ?
              ["32Mi", "32Mi"] :
            "kubernetes.io/limit-ranger" in variables.annotations ||
              own[0] == "" || !quantity(own[0]).isGreaterThan(quantity(most)) ? own :
            [most, own[1] == "" ? "" : most])[0]))
    - name: resources
      expression: |-
        variables.amounts.map(amounts, {
          "requests": amounts.transformMap(resource, amount, amount[0] != "", amount[0]),
          "limits": amounts.transformMap(resource, amount, amount[1] != "", amount[1])
        })
    - name: copier
      expression: |-
        {
          "name": dyn("nvcf-trust-bundle-install"),
          "image": dyn("registry.example/installer:3"),
          "command": dyn(["/usr/bin/nvcf-trust-bundle-install"]),
          "args": dyn([
            "--system-bundle",
            "/etc/ssl/certs/ca-certificates.crt",
            "--copy-to",
            "/nvcf/installer",
            "--trust-bundle-env",
            "NVCF_TRUST_BUNDLE",
            "--expected-fingerprint",
            "sha256:906b7898b66811ccd2712a858c9c43db5309e04922183642d8a98449bde1169e"
          ]),
          "env": dyn([{"name": dyn("NVCF_TRUST_BUNDLE"), "value": dyn(variables.privateCAs)}]),
          "volumeMounts": dyn([{"name": dyn("nvcf-trust-installer"), "mountPath": dyn("/nvcf/installer")}]),
          "resources": dyn({}),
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
    - name: departures
      expression: |-
        variables.served.transformList(i, served, !served ? [] :
          variables.freeDirectories[i].filter(dir, dir != "/etc/trustbundle" && !(dir in ["/etc/ssl/certs", "/usr/local/share/ca-certificates", "/etc/pki/ca-trust", "/var/lib/ca-certificates", "/etc/pki/trust"])).map(dir, "--with-dir=" + dir) +
          ["/etc/ssl/certs", "/usr/local/share/ca-certificates", "/etc/pki/ca-trust", "/var/lib/ca-certificates", "/etc/pki/trust"].filter(dir, !(dir in variables.freeDirectories[i])).map(dir, "--without-dir=" + dir) +
          variables.wantedEnv[i].filter(name, !(name in ["STARGATE_TLS_CERT_PATH", "SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "SSL_CERT_DIR", "JDK_JAVA_OPTIONS", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "PERL_LWP_SSL_CA_FILE", "NIX_SSL_CERT_FILE", "HEX_CACERTS_PATH", "DENO_CERT", "HTTPLIB2_CA_CERTS"])).map(name, "--with-env=" + name) +
          ["STARGATE_TLS_CERT_PATH", "SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "SSL_CERT_DIR", "JDK_JAVA_OPTIONS", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "PERL_LWP_SSL_CA_FILE", "NIX_SSL_CERT_FILE", "HEX_CACERTS_PATH", "DENO_CERT", "HTTPLIB2_CA_CERTS"].filter(name, !(name in variables.wantedEnv[i])).map(name, "--without-env=" + name) +
          variables.ownPaths[i].filter(path, !path.startsWith("/var/run/secrets/")).map(path, "--mounted=" + path.substring(0, size(path) - 1)))
    - name: plans
      expression: |-
        variables.containers.transformList(i, c, variables.served[i], [variables.initNames.indexOf(variables.stepNames[i])].map(index, {
          "from": c.at,
          "container": c.spec,
          "at": dyn("/spec/initContainers/" + string(index)),
          "step": dyn(variables.initContainers[index]),
          "resources": dyn(variables.resources[i]),
          "args": dyn(["--add-to", "/", "--overlay", "/nvcf/overlay", "--fallback-system-bundle", "/nvcf/installer/ca-certificates.crt", "--receipt", "/dev/termination-log", "--trust-bundle", "/nvcf/installer/trust-bundle.pem", "--expected-fingerprint", "sha256:906b7898b66811ccd2712a858c9c43db5309e04922183642d8a98449bde1169e"] + variables.departures[i]),
          "env": dyn(c.env.filter(e, e.name in ["PATH", "JAVA_HOME", "VIRTUAL_ENV", "CONDA_PREFIX"] && !has(e.valueFrom)).map(e,
              {"name": string(e.name), "value": string(e.?value.orValue(""))}) + [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}]),
          "mounts": dyn([
              {"name": dyn("nvcf-trust-installer"), "mountPath": dyn("/nvcf/installer"), "readOnly": dyn(true)},
              {"name": dyn(variables.stepNames[i]), "mountPath": dyn("/nvcf/overlay")}
            ])
        })[0])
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
            ["trustbundle.github.io/wiring"].filter(key, key in variables.annotations).map(key,
              JSONPatch{op: "remove", path: "/metadata/annotations/" + jsonpatch.escapeKey(key)})
          :
            (has(object.metadata.annotations) ? [] : [JSONPatch{op: "add", path: "/metadata/annotations", value: {}}]) +
            [JSONPatch{op: "add", path: "/metadata/annotations/trustbundle.github.io~1wiring", value: variables.record}] +
            (has(object.spec.imagePullSecrets) ? [] : [JSONPatch{op: "add", path: "/spec/imagePullSecrets", value: []}]) +
            variables.newPullSecrets.map(name, JSONPatch{op: "add", path: "/spec/imagePullSecrets/-", value: {"name": name}}) +
            (has(object.spec.volumes) ? [] : [JSONPatch{op: "add", path: "/spec/volumes", value: []}]) +
            ("nvcf-trust-installer" in variables.volumeNames ? [] : [JSONPatch{op: "add", path: "/spec/volumes/-", value: {"name": dyn("nvcf-trust-installer"), "emptyDir": dyn({"medium": dyn("Memory")})}}]) +
            (has(object.spec.initContainers) ? [] : [JSONPatch{op: "add", path: "/spec/initContainers", value: []}]) +

            variables.servedSteps.filter(step, !(step in variables.volumeNames)).map(step,
              JSONPatch{op: "add", path: "/spec/volumes/-", value: {"name": dyn(step), "emptyDir": dyn({"medium": "Memory"})}}) +
            (variables.stepsCanStay ? [] : variables.wantedSteps.transformList(i, step,
              step in variables.keptSteps ? JSONPatch{op: "move", path: "/spec/initContainers/0", from: "/spec/initContainers/" +
                string(variables.initNames.filter(name, !name.startsWith("nvcf-trust-for-")).indexOf(step))} :
              i == 0 ? JSONPatch{op: "add", path: "/spec/initContainers/0", value: variables.copier} :
              JSONPatch{op: "add", path: "/spec/initContainers/" + string(i), value: {"name": step}}))
          )
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          !variables.hasInstaller || variables.isInTheWay || !variables.stepsCanStay ? [] :

          // What is the same in every step.
          variables.plans.map(p, JSONPatch{op: "add", path: p.at + "/command", value: ["/nvcf/installer/nvcf-trust-bundle-install"]}) +
          variables.plans.map(p, JSONPatch{op: "add", path: p.at + "/terminationMessagePolicy", value: "FallbackToLogsOnError"}) +

          // What a step takes from its container.
          variables.plans.filter(p, has(p.container.image) || has(p.step.image)).map(p, has(p.container.image) ?
            JSONPatch{op: "copy", from: p.from + "/image", path: p.at + "/image"} : JSONPatch{op: "remove", path: p.at + "/image"}) +
          variables.plans.filter(p, has(p.container.imagePullPolicy) || has(p.step.imagePullPolicy)).map(p, has(p.container.imagePullPolicy) ?
            JSONPatch{op: "copy", from: p.from + "/imagePullPolicy", path: p.at + "/imagePullPolicy"} : JSONPatch{op: "remove", path: p.at + "/imagePullPolicy"}) +
          variables.plans.filter(p, has(p.container.workingDir) || has(p.step.workingDir)).map(p, has(p.container.workingDir) ?
            JSONPatch{op: "copy", from: p.from + "/workingDir", path: p.at + "/workingDir"} : JSONPatch{op: "remove", path: p.at + "/workingDir"}) +
          variables.plans.filter(p, has(p.container.envFrom) || has(p.step.envFrom)).map(p, has(p.container.envFrom) ?
            JSONPatch{op: "copy", from: p.from + "/envFrom", path: p.at + "/envFrom"} : JSONPatch{op: "remove", path: p.at + "/envFrom"}) +
          variables.plans.map(p, JSONPatch{op: "add", path: p.at + "/securityContext",
            value: {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true}}) +
          variables.plans.filter(p, p.container.?securityContext.?runAsNonRoot.hasValue()).map(p,
            JSONPatch{op: "copy", from: p.from + "/securityContext/runAsNonRoot", path: p.at + "/securityContext/runAsNonRoot"}) +
          variables.plans.filter(p, p.container.?securityContext.?runAsUser.hasValue()).map(p,
            JSONPatch{op: "copy", from: p.from + "/securityContext/runAsUser", path: p.at + "/securityContext/runAsUser"}) +
          variables.plans.filter(p, p.container.?securityContext.?runAsGroup.hasValue()).map(p,
            JSONPatch{op: "copy", from: p.from + "/securityContext/runAsGroup", path: p.at + "/securityContext/runAsGroup"}) +
          variables.plans.filter(p, p.container.?securityContext.?seccompProfile.hasValue()).map(p,
            JSONPatch{op: "copy", from: p.from + "/securityContext/seccompProfile", path: p.at + "/securityContext/seccompProfile"}) +
          variables.plans.filter(p, p.container.?securityContext.?appArmorProfile.hasValue()).map(p,
            JSONPatch{op: "copy", from: p.from + "/securityContext/appArmorProfile", path: p.at + "/securityContext/appArmorProfile"}) +
          variables.plans.filter(p, p.container.?securityContext.?seLinuxOptions.hasValue()).map(p,
            JSONPatch{op: "copy", from: p.from + "/securityContext/seLinuxOptions", path: p.at + "/securityContext/seLinuxOptions"}) +
          variables.plans.filter(p, size(p.container.?securityContext.?capabilities.?drop.orValue([])) > 0).map(p,
            JSONPatch{op: "add", path: p.at + "/securityContext/capabilities", value: {
              "drop": p.container.securityContext.capabilities.drop.map(name, string(name)),
              "add": p.container.securityContext.capabilities.?add.orValue([]).filter(name, name in ["CHOWN", "DAC_OVERRIDE", "DAC_READ_SEARCH", "FOWNER"]).map(name, string(name))
            }}) +

          // These stay as they are if they differ only in their order, or in what other plugins have added.
          variables.plans.filter(p, p.step.?args.orValue([]) != p.args && !sets.equivalent(p.step.?args.orValue([]), p.args)).map(p,
            JSONPatch{op: "add", path: p.at + "/args", value: p.args}) +
          variables.plans.filter(p, !sets.equivalent(p.env, p.step.?env.orValue([]).filter(e, e.name in ["PATH", "JAVA_HOME", "VIRTUAL_ENV", "CONDA_PREFIX", "NVIDIA_VISIBLE_DEVICES", "NVCF_TRUST_BUNDLE"]).map(e,
            {"name": string(e.name), "value": string(e.?value.orValue(""))}))).map(p, JSONPatch{op: "add", path: p.at + "/env", value: p.env}) +
          variables.plans.filter(p, !sets.equivalent(p.mounts.map(m, [m.name, m.mountPath]),
            p.step.?volumeMounts.orValue([]).filter(m, !m.mountPath.startsWith("/var/run/secrets/")).map(m, [m.name, m.mountPath]))).map(p,
            JSONPatch{op: "add", path: p.at + "/volumeMounts", value: p.mounts}) +
          variables.initContainers.transformList(i, c, c.name == "nvcf-trust-bundle-install" &&
            size(c.?volumeMounts.orValue([]).filter(m, !m.mountPath.startsWith("/var/run/secrets/"))) != 1,
            JSONPatch{op: "add", path: "/spec/initContainers/" + string(i) + "/volumeMounts", value: variables.copier.volumeMounts}) +
          (variables.plans.map(p, {"at": p.at, "step": p.step, "resources": p.resources}) + [variables.initNames.indexOf("nvcf-trust-bundle-install")].map(index,
            {"at": dyn("/spec/initContainers/" + string(index)), "step": dyn(variables.initContainers[index]), "resources": dyn(variables.resources[variables.first])})
          ).filter(p, p.resources.exists(kind, p.resources[kind].exists(resource,
            p.step.?resources[?kind][?resource].orValue("") != p.resources[kind][resource]))).map(p,
            JSONPatch{op: "add", path: p.at + "/resources", value: p.resources})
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
