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
    - name: not-kata
      expression: |-
        !object.spec.?runtimeClassName.orValue("").matches("(^|[^a-z])kata([^a-z]|containers|$)")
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
    - name: pullSecrets
      expression: |-
        []
    - name: recordPrefix
      expression: |-
        r'{"version":"v4","admission":true,"settings":{"source":{"kind":"inline"},"pins":["sha256:906b7898b66811ccd2712a858c9c43db5309e04922183642d8a98449bde1169e"],"image":"registry.example/installer:4","allContainers":true}'

    # What it has.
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
    - name: ourVolumes
      expression: |-
        variables.volumeNames.filter(name, name in ["nvcf-transport-trust-bundle", "nvcf-trust-others", "nvcf-trust-installer"] || name.startsWith("nvcf-trust-for-"))
    # "kubectl debug" can copy a wired Pod without its steps. Such a copy is wired afresh.
    - name: hasLostItsSteps
      expression: |-
        !variables.hasInstaller && "nvcf-trust-installer" in variables.ourVolumes && variables.ourVolumes.exists(name, name.startsWith("nvcf-trust-for-"))
    - name: isInTheWay
      expression: |-
        variables.hasInstaller ? !variables.oldRecord.startsWith(variables.recordPrefix) :
          object.spec.containers.exists(c, c.name == "nvcf-trust-bundle-install" || c.name.startsWith("nvcf-trust-for-")) ||
          !variables.hasLostItsSteps && (variables.oldRecord != "" || size(variables.ourVolumes) > 0)
    # These two hold indexes.
    - name: ourMounts
      expression: |-
        variables.containers.map(c, c.mounts.transformList(j, m, m.name.startsWith("nvcf-trust-for-") && has(m.subPath) &&
          (m.subPath == "etc/trustbundle" || m.mountPath == "/etc/trustbundle/." + m.subPath), j))
    - name: ourEnv
      expression: |-
        variables.containers.map(c, c.env.transformList(j, e, e.?value.orValue("") == "/etc/trustbundle/env/" + e.name, j))

    # What it chooses. A wrong choice is ignored.
    - name: excluded
      expression: |-
        [] + string(variables.annotations[?"trustbundle.github.io/exclude"].orValue("")).findAll(r'[^,\s]([^,]*[^,\s])?', 256)
    - name: withoutEnv
      expression: |-
        [] + string(variables.annotations[?"trustbundle.github.io/without-env"].orValue("")).findAll(r'[^,\s]([^,]*[^,\s])?', 256)
    - name: chosenEnv
      expression: |-
        [(["SSL_CERT_FILE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "NODE_EXTRA_CA_CERTS", "DENO_CERT"] + [] +
          string(variables.annotations[?"trustbundle.github.io/with-env"].orValue("")).findAll(r'[^,\s]([^,]*[^,\s])?', 16).filter(name,
            name.matches(r'^[-._a-zA-Z][-._a-zA-Z0-9]*$') && !name.matches(r'^\.+$') && !(name in ["_JAVA_OPTIONS", "JDK_JAVA_OPTIONS", "JAVA_TOOL_OPTIONS"]))
        ).map(name, string(name))].map(names,
          names.transformList(i, name, names.indexOf(name) == i && !(name in variables.withoutEnv), name))[0]
    - name: workerEnv
      expression: |-
        variables.chosenEnv + ["STARGATE_TLS_CERT_PATH"].filter(name, !(name in variables.chosenEnv) && !(name in variables.withoutEnv))
    - name: withDirs
      expression: |-
        [] + string(variables.annotations[?"trustbundle.github.io/with-dir"].orValue("")).findAll(r'[^,\s]([^,]*[^,\s])?', 16).filter(dir,
          dir.matches(r'^(/[^/:,$\pC]+)+$') && !dir.matches(r'/\.\.?(/|$)') &&
          !(dir + "/").startsWith("/etc/trustbundle/") && !"/etc/trustbundle".startsWith(dir + "/"))
    - name: withoutDirs
      expression: |-
        [] + string(variables.annotations[?"trustbundle.github.io/without-dir"].orValue("")).findAll(r'[^,\s]([^,]*[^,\s])?', 16).filter(dir,
          dir.matches(r'^(/[^/:,$\pC]+)+$') && !dir.matches(r'/\.\.?(/|$)') &&
          !(dir + "/").startsWith("/etc/trustbundle/") && !"/etc/trustbundle".startsWith(dir + "/"))
    - name: slots
      expression: |-
        [string(variables.annotations[?"trustbundle.github.io/slots"].orValue(""))].map(text,
          text.matches(r'^[1-9][0-9]{0,5}$') && int(text) <= 64 ? int(text) : 12)[0]
    - name: slotNames
      expression: |-
        variables.slots == 12 ? ["0", "1", "2", "3", "4", "5", "6", "7", "8", "9", "10", "11"] :
          "0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63".split(" ").transformList(i, name, i < variables.slots, name)
    # It has one item if our store is to be mounted at a second path.
    - name: extraPaths
      expression: |-
        [string(variables.annotations[?"trustbundle.github.io/mount-path"].orValue(""))].map(dir,
          dir.matches(r'^(/[^/:\pC]+)+$') && !dir.matches(r'/\.\.?(/|$)|\$\(|\s$') &&
          !["/merged-certs", "/nvcf/trust"].exists(reserved, (dir + "/").startsWith(reserved + "/")) &&
          !dir.startsWith("/etc/trustbundle/") && !"/etc/trustbundle".startsWith(dir + "/") ? dir : ""
        ).filter(dir, !(dir in ["", "/etc/trustbundle", "/etc/ssl/certs"]))

    # What each container has of its own. A path is in its shortest form, and ends in a slash.
    - name: ownEnv
      expression: |-
        variables.containers.transformList(i, c, c.env.transformList(j, e, e.name in variables.workerEnv && !(j in variables.ourEnv[i]), string(e.name)))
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

    # What each container is to have.
    - name: stepNames
      expression: |-
        variables.containers.map(c, string(c.spec.name)).map(name, "nvcf-trust-for-" + (size(name) <= 2 * 24 ? name :
          name.substring(0, 24) + name.substring(size(name) - 24)))
    - name: isWired
      expression: |-
        variables.containers.transformList(i, c,
          !(c.spec.name in variables.excluded) &&
          c.spec.name != "" && !(c.spec.?image.orValue("").trim() in ["", "auto"]) &&
          !variables.ownPaths[i].exists(path, path.startsWith("/etc/trustbundle/") || "/etc/trustbundle/".startsWith(path)) &&
          variables.stepNames.indexOf(variables.stepNames[i]) == variables.stepNames.lastIndexOf(variables.stepNames[i]))
    - name: wantedEnv
      expression: |-
        variables.containers.transformList(i, c, !variables.isWired[i] ? [] :
          (c.spec.name == "llm-worker" ? variables.workerEnv : variables.chosenEnv).filter(name, !(name in variables.ownEnv[i])))
    - name: freeExtraPaths
      expression: |-
        variables.ownPaths.map(paths, variables.extraPaths.filter(dir, !paths.exists(path, path.startsWith(dir + "/") || (dir + "/").startsWith(path))))
    # A mount is its volume, its path, its subPath and whether it is read-only, with tabs between them.
    - name: wantedMounts
      expression: |-
        variables.containers.transformList(i, c, !variables.isWired[i] ? [] :
          (["/etc/trustbundle"] + variables.freeExtraPaths[i]).map(dir, variables.stepNames[i] + "\t" + dir + "\tetc/trustbundle\ttrue") +
          [string(c.spec.?securityContext.?readOnlyRootFilesystem.orValue(false))].map(readOnly, variables.slotNames.map(slot,
            variables.stepNames[i] + "\t/etc/trustbundle/." + slot + "\t" + slot + "\t" + readOnly))[0])
    - name: containerSteps
      expression: |-
        variables.stepNames.transformList(i, step, variables.isWired[i], string(step))
    - name: staleVolumes
      expression: |-
        variables.ourVolumes.filter(name, size(variables.containerSteps) == 0 ||
          (name.startsWith("nvcf-trust-for-") ? !(name in variables.containerSteps) : variables.hasLostItsSteps))

    # What the Pod as a whole is to have.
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
    - name: namedDefault
      expression: |-
        string(variables.annotations[?"kubectl.kubernetes.io/default-container"].orValue(""))
    - name: defaultIsOurs
      expression: |-
        variables.oldRecord.endsWith(',"defaultContainer":"' + variables.namedDefault + '"}')
    - name: defaultContainer
      expression: |-
        size(object.spec.containers) == 0 || "kubectl.kubernetes.io/default-container" in variables.annotations && !variables.defaultIsOurs ? "" :
        variables.defaultIsOurs && object.spec.containers.exists(c, c.name == variables.namedDefault) ? variables.namedDefault :
        string(object.spec.containers[0].name)
    - name: record
      expression: |-
        variables.recordPrefix + variables.pullSecretsField +
          (variables.defaultContainer == "" ? "" : ',"defaultContainer":"' + variables.defaultContainer + '"') + "}"

    # Where the steps stand. The first container that is wired is the copier's model, or its step carries the CAs.
    - name: first
      expression: |-
        variables.isWired.indexOf(true)
    - name: initNames
      expression: |-
        variables.initContainers.map(c, string(c.name))
    - name: ownInitCount
      expression: |-
        size(variables.containers) - size(object.spec.containers)
    - name: wantedSteps
      expression: |-
        size(variables.containerSteps) == 0 ? [] : ["nvcf-trust-bundle-install"] + variables.containerSteps
    # Each stands just before its container, or after the Pod's own init containers.
    - name: stepIndexes
      expression: |-
        ([variables.first] + variables.isWired.transformList(i, isWired, isWired, i)).transformList(earlierSteps, i,
          (i < variables.ownInitCount ? i : variables.ownInitCount) + earlierSteps)
    - name: stepsCanStay
      expression: |-
        sets.equivalent(variables.wantedSteps, variables.initContainers.filter(c, c.name == "nvcf-trust-bundle-install" || c.name.startsWith("nvcf-trust-for-")).map(c, string(c.name))) &&
        variables.wantedSteps.all(k, step, step == "nvcf-trust-bundle-install" ?
          variables.initNames.indexOf(step) <= variables.stepIndexes[k] : variables.initNames.indexOf(step) == variables.stepIndexes[k])
    # The copier is never written again, since a registry's mirror may have changed its image.
    - name: keptSteps
      expression: |-
        variables.stepsCanStay ? variables.wantedSteps : variables.wantedSteps.filter(step, step == "nvcf-trust-bundle-install" && step in variables.initNames)

    # What is to change.
    - name: isWanted
      expression: |-
        true in variables.isWired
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
        variables.annotations.transformList(key, value, key != "trustbundle.github.io/wiring" && key != "kubectl.kubernetes.io/default-container", size(key) + size(bytes(string(value)))).sum() +
          size(bytes(variables.record)) <= 262014
    - name: usesStaleVolume
      expression: |-
        size(variables.staleVolumes) > 0 && variables.containers.exists(i, c, c.mounts.exists(j, m,
          m.name.startsWith("nvcf-") && m.name in variables.staleVolumes && !(j in variables.ourMounts[i])))
    - name: leftAlone
      expression: |-
        variables.isInTheWay || variables.usesStaleVolume || (variables.isWanted ? !variables.annotationsFit : !variables.hasInstaller && !variables.hasLostItsSteps)

    # An amount is a request and a limit. A step has one wherever its container has one, but a small one.
    - name: ownAmounts
      expression: |-
        variables.containers.map(c, {"cpu": "", "memory": ""}.transformMap(resource, unused,
          [string(c.spec.?resources.?requests[?resource].orValue("")), string(c.spec.?resources.?limits[?resource].orValue(""))]))
    - name: hasMemoryBudget
      expression: |-
        object.spec.?resources.?requests[?"memory"].hasValue() || object.spec.?resources.?limits[?"memory"].hasValue()
    - name: stepResources
      expression: |-
        variables.ownAmounts.map(amounts, {"cpu": "900m", "memory": "64Mi"}.transformMap(resource, most, [amounts[resource]].map(own,
          resource == "memory" && !variables.hasMemoryBudget && !(own[1] in ["", "0"]) && quantity(own[1]).isLessThan(quantity("16Mi")) ?
            ["16Mi", "16Mi"] :
          "kubernetes.io/limit-ranger" in variables.annotations ||
            own == ["", ""] || !quantity(own[0] == "" ? own[1] : own[0]).isGreaterThan(quantity(most)) ? own :
          [most, own[1] == "" ? "" : most])[0])
        ).map(amounts, {
          "requests": amounts.transformMap(resource, amount, amount[0] != "", amount[0]),
          "limits": amounts.transformMap(resource, amount, amount[1] != "", amount[1])
        })
    - name: user
      expression: |-
        object.spec.?securityContext.?runAsUser.orValue(0) == 0 ? dyn(65532) : object.spec.securityContext.runAsUser
    - name: copier
      expression: |-
        {
          "name": dyn("nvcf-trust-bundle-install"),
          "image": dyn("registry.example/installer:4"),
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
    # Whether each of a container's own mounts is a file, or a directory, or whichever its name suggests.
    - name: keyVolumes
      expression: |-
        object.spec.?volumes.orValue([]).filter(v, has(v.configMap) || has(v.secret) || has(v.projected) || has(v.downwardAPI)).map(v, string(v.name))
    - name: hostVolumes
      expression: |-
        object.spec.?volumes.orValue([]).filter(v, has(v.hostPath)).map(v, string(v.name))
    - name: mountKinds
      expression: |-
        variables.containers.transformList(i, c, c.mounts.transformList(j, m, !(j in variables.ourMounts[i]),
          has(m.subPath) || has(m.subPathExpr) ? (m.name in variables.keyVolumes ? "file" : "either") : m.name in variables.hostVolumes ? "either" : "directory"
        ) + c.spec.?volumeDevices.orValue([]).map(unused, "directory"))
    # A step is shown its container's ConfigMaps and Secrets in the places of trust.
    - name: volumesOfKeys
      expression: |-
        object.spec.?volumes.orValue([]).filter(v, has(v.configMap) || has(v.secret) ||
          has(v.projected) && v.projected.?sources.orValue([]).all(s, has(s.configMap) || has(s.secret) || has(s.clusterTrustBundle))).map(v, string(v.name))
    - name: shownMounts
      expression: |-
        variables.containers.transformList(i, c, size(variables.volumesOfKeys) == 0 ? [] :
          [c.mounts.transformList(j, m, !(j in variables.ourMounts[i]), m).transformList(j, m,
            m.name in variables.volumesOfKeys && m.?subPathExpr.orValue("") == "" && variables.ownPaths[i][j].matches("^(/etc/ssl/certs|/usr/local/share/ca-certificates|/etc/pki/ca-trust|/var/lib/ca-certificates|/etc/pki/trust|/etc/ca-certificates|/etc/pki/tls/certs|/usr/share/ca-certificates|/etc/ssl/ca-bundle\\.pem|/etc/ssl/cert\\.pem|/etc/pki/tls/cert\\.pem)/"),
            {"name": dyn(m.name), "mountPath": dyn("/nvcf/mounts" + variables.ownPaths[i][j].substring(0, size(variables.ownPaths[i][j]) - 1)),
              "subPath": dyn(m.?subPath.orValue("")), "readOnly": dyn(true)})
          ].map(mounts, mounts.transformList(k, m, !mounts.exists(earlier, other, earlier < k && other.mountPath == m.mountPath), m))[0])
    # It is also shown the words of the command that speak of Java's store.
    - name: shownCommands
      expression: |-
        variables.containers.map(c, [(c.spec.?command.orValue([]) + c.spec.?args.orValue([])).map(word, string(word)).filter(word,
          word.contains("-Djavax.net.ssl.trustStore")).join(" ")].filter(words, words != "" && !words.contains("$(")).map(words,
          {"name": "NVCF_TRUST_COMMAND", "value": words}))
    # These arguments tell a step what its container has.
    - name: flagsOfContainers
      expression: |-
        variables.isWired.transformList(i, isWired, !isWired ? [] :
          ["--slots=" + string(variables.slots)] +
          variables.freeExtraPaths[i].map(dir, "--store-at=" + dir) +
          variables.withDirs.map(dir, "--with-dir=" + dir) +
          variables.withoutDirs.map(dir, "--without-dir=" + dir) +
          variables.wantedEnv[i].filter(name, !(name in ["SSL_CERT_FILE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "NODE_EXTRA_CA_CERTS", "DENO_CERT"])).map(name, "--with-env=" + name) +
          ["SSL_CERT_FILE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "NODE_EXTRA_CA_CERTS", "DENO_CERT"].filter(name, !(name in variables.wantedEnv[i])).map(name, "--without-env=" + name) +
          variables.ownPaths[i].transformList(j, path, !path.startsWith("/var/run/secrets/"),
            (variables.mountKinds[i][j] == "file" || variables.mountKinds[i][j] == "either" && path.matches(r'\.[^/]*/$') ?
              "--mounted-file=" : "--mounted=") + path.substring(0, size(path) - 1)))
    - name: plans
      expression: |-
        variables.containers.transformList(i, c, variables.isWired[i], [variables.initNames.indexOf(variables.stepNames[i])].map(index, {
          "from": c.at,
          "container": c.spec,
          "at": dyn("/spec/initContainers/" + string(index)),
          "step": dyn(variables.initContainers[index]),
          "resources": dyn(variables.stepResources[i]),
          "args": dyn(["--add-to", "/", "--overlay", "/nvcf/overlay", "--fallback-system-bundle", "/nvcf/installer/ca-certificates.crt", "--receipt", "/dev/termination-log", "--trust-bundle", "/nvcf/installer/trust-bundle.pem", "--expected-fingerprint", "sha256:906b7898b66811ccd2712a858c9c43db5309e04922183642d8a98449bde1169e"] + variables.flagsOfContainers[i]),
          "env": dyn(c.env.transformList(j, e, (e.name in ["PATH", "JAVA_HOME", "VIRTUAL_ENV", "CONDA_PREFIX", "_JAVA_OPTIONS", "STARGATE_TLS_CERT_PATH", "SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "SSL_CERT_DIR", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "PERL_LWP_SSL_CA_FILE", "MAMBA_SSL_VERIFY", "NIX_SSL_CERT_FILE", "HEX_CACERTS_PATH", "AWS_CA_BUNDLE", "npm_config_cafile", "NPM_CONFIG_CAFILE", "DENO_CERT", "HTTPLIB2_CA_CERTS", "PIP_CERT", "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE", "HOME", "XDG_CONFIG_HOME", "XDG_CONFIG_DIRS", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_GLOBAL", "PIP_CONFIG_FILE", "npm_config_userconfig", "npm_config_globalconfig", "NPM_CONFIG_USERCONFIG", "NPM_CONFIG_GLOBALCONFIG", "CONDARC", "CONDA_ROOT", "MAMBA_ROOT_PREFIX", "CURL_HOME"] ||
                e.?value.orValue("").contains("-Djavax.net.ssl.trustStore")) &&
              !has(e.valueFrom) && !e.?value.orValue("").contains("$(") && !(j in variables.ourEnv[i]),
              {"name": string(e.name), "value": string(e.?value.orValue(""))}) + variables.shownCommands[i] + [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}]),
          "mounts": dyn(([
              {"name": dyn("nvcf-trust-installer"), "mountPath": dyn("/nvcf/installer"), "readOnly": dyn(true)},
              {"name": dyn(variables.stepNames[i]), "mountPath": dyn("/nvcf/overlay")}
            ]) + variables.shownMounts[i])
        })[0])
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          variables.leftAlone ? [] :

          // The variables and the mounts. They go to the end of each list, so the indexes below hold.
          variables.containers.transformList(i, c, variables.isWired[i] && !has(c.spec.env), JSONPatch{op: "add", path: c.at + "/env", value: []}) +
          variables.newEnv.map(new,
            JSONPatch{op: "add", path: new[0] + "/env/-", value: {"name": string(new[1]), "value": "/etc/trustbundle/env/" + new[1]}}) +
          variables.containers.transformList(i, c, variables.isWired[i] && !has(c.spec.volumeMounts),
            JSONPatch{op: "add", path: c.at + "/volumeMounts", value: []}) +
          variables.newMounts.map(new, JSONPatch{op: "add", path: new[0] + "/volumeMounts/-",
            value: {"name": dyn(new[1]), "mountPath": dyn(new[2]), "subPath": dyn(new[3]), "readOnly": dyn(new[4] == "true")}}) +

          // What is ours and no longer wanted goes, the last item first, so that each index holds.
          variables.staleItems.transformList(i, unused, JSONPatch{op: "remove", path: variables.staleItems[size(variables.staleItems) - 1 - i]}) +

          (!variables.isWanted ?
            (["trustbundle.github.io/wiring"] + (variables.defaultIsOurs ? ["kubectl.kubernetes.io/default-container"] : [])).filter(key, key in variables.annotations).map(key,
              JSONPatch{op: "remove", path: "/metadata/annotations/" + jsonpatch.escapeKey(key)})
          :
            (has(object.metadata.annotations) ? [] : [JSONPatch{op: "add", path: "/metadata/annotations", value: {}}]) +
            [JSONPatch{op: "add", path: "/metadata/annotations/trustbundle.github.io~1wiring", value: variables.record}] +
            (variables.defaultContainer == "" ? [] :
              [JSONPatch{op: "add", path: "/metadata/annotations/kubectl.kubernetes.io~1default-container", value: variables.defaultContainer}]) +
            (has(object.spec.imagePullSecrets) ? [] : [JSONPatch{op: "add", path: "/spec/imagePullSecrets", value: []}]) +
            variables.newPullSecrets.map(name, JSONPatch{op: "add", path: "/spec/imagePullSecrets/-", value: {"name": name}}) +
            (has(object.spec.volumes) ? [] : [JSONPatch{op: "add", path: "/spec/volumes", value: []}]) +
            ("nvcf-trust-installer" in variables.volumeNames && !variables.hasLostItsSteps ? [] : [JSONPatch{op: "add", path: "/spec/volumes/-", value: {"name": dyn("nvcf-trust-installer"), "emptyDir": dyn({"medium": dyn("Memory")})}}]) +
            (has(object.spec.initContainers) ? [] : [JSONPatch{op: "add", path: "/spec/initContainers", value: []}]) +

            variables.containerSteps.filter(step, !(step in variables.volumeNames)).map(step,
              JSONPatch{op: "add", path: "/spec/volumes/-", value: {"name": dyn(step), "emptyDir": dyn({"medium": "Memory"})}}) +
            (variables.stepsCanStay ? [] : variables.wantedSteps.transformList(k, step,
              step in variables.keptSteps ? JSONPatch{op: "move", path: "/spec/initContainers/" + string(variables.stepIndexes[k]),
                from: "/spec/initContainers/" + string(variables.initNames.filter(name, !name.startsWith("nvcf-trust-for-")).indexOf(step))} :
              k == 0 ? JSONPatch{op: "add", path: "/spec/initContainers/" + string(variables.stepIndexes[k]), value: variables.copier} :
              JSONPatch{op: "add", path: "/spec/initContainers/" + string(variables.stepIndexes[k]), value: {"name": step}}))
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
          variables.plans.filter(p, !sets.equivalent(p.env, p.step.?env.orValue([]).filter(e, e.name in ["PATH", "JAVA_HOME", "VIRTUAL_ENV", "CONDA_PREFIX", "_JAVA_OPTIONS", "STARGATE_TLS_CERT_PATH", "SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "SSL_CERT_DIR", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "PERL_LWP_SSL_CA_FILE", "MAMBA_SSL_VERIFY", "NIX_SSL_CERT_FILE", "HEX_CACERTS_PATH", "AWS_CA_BUNDLE", "npm_config_cafile", "NPM_CONFIG_CAFILE", "DENO_CERT", "HTTPLIB2_CA_CERTS", "PIP_CERT", "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE", "HOME", "XDG_CONFIG_HOME", "XDG_CONFIG_DIRS", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_GLOBAL", "PIP_CONFIG_FILE", "npm_config_userconfig", "npm_config_globalconfig", "NPM_CONFIG_USERCONFIG", "NPM_CONFIG_GLOBALCONFIG", "CONDARC", "CONDA_ROOT", "MAMBA_ROOT_PREFIX", "CURL_HOME", "NVIDIA_VISIBLE_DEVICES", "NVCF_TRUST_BUNDLE"] ||
            e.?value.orValue("").contains("-Djavax.net.ssl.trustStore")).map(e,
            {"name": string(e.name), "value": string(e.?value.orValue(""))}))).map(p, JSONPatch{op: "add", path: p.at + "/env", value: p.env}) +
          variables.plans.filter(p, !sets.equivalent(p.mounts.map(m, [string(m.name), string(m.mountPath), string(m.?subPath.orValue(""))]),
            p.step.?volumeMounts.orValue([]).filter(m, !m.mountPath.startsWith("/var/run/secrets/")).map(m,
              [string(m.name), string(m.mountPath), string(m.?subPath.orValue(""))]))).map(p,
            JSONPatch{op: "add", path: p.at + "/volumeMounts", value: p.mounts}) +
          variables.initContainers.transformList(i, c, c.name == "nvcf-trust-bundle-install" &&
            size(c.?volumeMounts.orValue([]).filter(m, !m.mountPath.startsWith("/var/run/secrets/"))) != 1,
            JSONPatch{op: "add", path: "/spec/initContainers/" + string(i) + "/volumeMounts", value: variables.copier.volumeMounts}) +
          (variables.plans.map(p, {"at": p.at, "step": p.step, "resources": p.resources}) + [variables.initNames.indexOf("nvcf-trust-bundle-install")].map(index,
            {"at": dyn("/spec/initContainers/" + string(index)), "step": dyn(variables.initContainers[index]), "resources": dyn(variables.stepResources[variables.first])})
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
