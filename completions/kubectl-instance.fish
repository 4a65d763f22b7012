# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_kubectl_instance_global_optspecs
    string join \n snapshot= controller= assume= show-secrets n/namespace= context= kubeconfig= request-timeout= cluster= user= s/server= token= as= as-group= as-uid= certificate-authority= client-certificate= client-key= tls-server-name= insecure-skip-tls-verify= username= password= disable-compression= warnings-as-errors= v/v= cache-dir= kuberc= log-flush-frequency= profile= profile-output= vmodule= match-server-version= h/help V/version
end

function __fish_kubectl_instance_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_kubectl_instance_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_kubectl_instance_using_subcommand
    set -l cmd (__fish_kubectl_instance_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -l snapshot -d 'Read a dump or manifests instead of a cluster: a file, a folder or - (repeatable)' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -l controller -d 'Plan for this controller version, such as rbg@0.8 or kubeblocks@1.0 (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -l assume -d 'Take a feature gate to be on or off (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -s n -l namespace -d 'The namespace to work in' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -l context -d 'The kubeconfig context to use' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -l kubeconfig -d 'The kubeconfig file to use, in place of those in $KUBECONFIG' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -l request-timeout -d 'How long one request may take; 0 for no limit [default: 30s]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -l cluster -d 'The kubeconfig cluster to use' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -l user -d 'The kubeconfig user to use' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -s s -l server -d 'The address of the API server' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -l token -d 'The bearer token to send' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -l as -d 'The user or service account to impersonate' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -l as-group -d 'A group to impersonate; may be repeated' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -l as-uid -d 'The UID to impersonate' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -l certificate-authority -d 'The certificate of the authority that signed the server\'s' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -l client-certificate -d 'The client certificate for TLS' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -l client-key -d 'The client key for TLS' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -l tls-server-name -d 'The name that the server\'s certificate must have' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -l insecure-skip-tls-verify -d 'Do not check the server\'s certificate, which is unsafe' -r -f -a "true\t''
false\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -l username -d 'The user name for basic authentication' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -l password -d 'The password for basic authentication' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -l disable-compression -d 'Ask for replies without gzip' -r -f -a "true\t''
false\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -l warnings-as-errors -d 'Exit with 1 if the server sent a warning' -r -f -a "true\t''
false\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -s v -l v -d 'From 1, log each request to standard error' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -l cache-dir -r
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -l kuberc -r
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -l log-flush-frequency -r
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -l profile -r
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -l profile-output -r
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -l vmodule -r
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -l match-server-version -r -f -a "true\t''
false\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -l show-secrets -d 'Print the credentials in templates, logs and errors, which are otherwise hidden'
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -s V -l version -d 'Print version'
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -f -a "plan" -d 'Show what a change would do to instances, without writing anything'
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -f -a "apply" -d 'Show what a change does, and write it where it lasts'
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -f -a "scale" -d 'Change the number of instances, or remove named ones'
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -f -a "pause" -d 'Stop updates from starting'
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -f -a "resume" -d 'Let a paused rollout go on, and show the plan that this releases'
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -f -a "rollout" -d 'Follow, pause, promote, restart or undo a rollout'
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -f -a "stop" -d 'KubeBlocks: delete the pods of a Cluster or of one component, and keep their volumes'
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -f -a "start" -d 'KubeBlocks: bring the pods of a stopped Cluster or component back'
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -f -a "switchover" -d 'KubeBlocks: move the primary role of a component to another instance'
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -f -a "get" -d 'List sets, or show one target from its owner down to its pods'
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -f -a "adopt" -d 'Bring running pods, Instances and volumes under a set, without losing one'
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -f -a "release" -d 'Delete a set or Instance, and leave its members running with their volumes'
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -f -a "explain" -d 'Show which fields a controller changes in place, and how'
complete -c kubectl-instance -n "__fish_kubectl_instance_needs_command" -f -a "completion" -d 'Print a completion script'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -s f -l filename -d 'Manifests, as kubectl apply takes them: a file, a folder or - (repeatable)' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -s k -l kustomize -d 'The manifests that kubectl kustomize renders from this folder' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -l base -d 'The manifests of the earlier release: a file, a folder or - (repeatable)' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -l prune -d 'Delete the workloads that the earlier release has and this one lacks [default: true for plan]' -r -f -a "true\t''
false\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -s p -l patch -d 'A JSON merge patch on the target, in JSON or YAML' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -l canary -d 'Let only N instances update, until rollout promote' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -l role -d 'Only this role of an RBG group' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -l component -d 'Only this component of a Cluster or CacheRuntime' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -l replicas -d 'A new number of instances, or that of one role or component (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -l image -d 'A new image for a container, or for all with * (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -s e -l env -d 'Set a variable, or remove one with NAME- (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -l requests -d 'New requests, such as cpu=2,memory=8Gi' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -l limits -d 'New limits, such as cpu=2,memory=8Gi' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -s c -l containers -d 'The container that --env, --requests and --limits change [default: all]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -l max-unavailable -d 'How many instances an update may take down at once' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -l max-surge -d 'How many instances an update may add for a while' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -l service-version -d 'KubeBlocks: a new version of the database' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -l storage -d 'KubeBlocks: a larger size for the volumes of a claim template (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -l shards -d 'KubeBlocks: a new number of shards' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -l applied-by -d 'The tool that will apply the manifests [default: the one that each object shows]' -r -f -a "kubectl\t'Client-side apply, as kubectl and Argo CD do by default'
server-side\t'Server-side apply'
helm\t'Helm 3, or Helm 4 on a release that it applies on the server'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -l fail-on -d 'Stop with exit code 3 if the plan has any of these (comma-separated)' -r -f -a "change\t''
create\t''
delete\t''
recreate\t''
restart\t''
resize\t''
patch\t''
volume-deletion\t''
outage\t''
blocked\t''
ignored\t''
stale-config\t''
no-room\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -l min-ready -d 'Stop with exit code 3 if a set, or this role, would have fewer ready instances (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -l expect -d 'Stop with exit code 3 unless the change is that of this earlier plan -o json, and adds no step or loss' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -s o -l output -d 'How to print the plan' -r -f -a "table\t''
wide\t''
json\t''
yaml\t''
markdown\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -l timeout -d 'Give up after this long, such as 30s [default: no limit]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -l snapshot -d 'Read a dump or manifests instead of a cluster: a file, a folder or - (repeatable)' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -l controller -d 'Plan for this controller version, such as rbg@0.8 or kubeblocks@1.0 (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -l assume -d 'Take a feature gate to be on or off (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -s n -l namespace -d 'The namespace to work in' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -l context -d 'The kubeconfig context to use' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -l kubeconfig -d 'The kubeconfig file to use, in place of those in $KUBECONFIG' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -l request-timeout -d 'How long one request may take; 0 for no limit [default: 30s]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -s R -l recursive -d 'Read the folders of -f recursively'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -l direct -d 'Write to the named object even if its owner would undo that'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -l show-secrets -d 'Print the credentials in templates, logs and errors, which are otherwise hidden'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand plan" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -s f -l filename -d 'Manifests, as kubectl apply takes them: a file, a folder or - (repeatable)' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -s k -l kustomize -d 'The manifests that kubectl kustomize renders from this folder' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l base -d 'The manifests of the earlier release: a file, a folder or - (repeatable)' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l prune -d 'Delete the workloads that the earlier release has and this one lacks [default: true for plan]' -r -f -a "true\t''
false\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -s p -l patch -d 'A JSON merge patch on the target, in JSON or YAML' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l canary -d 'Let only N instances update, until rollout promote' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l role -d 'Only this role of an RBG group' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l component -d 'Only this component of a Cluster or CacheRuntime' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l replicas -d 'A new number of instances, or that of one role or component (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l image -d 'A new image for a container, or for all with * (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -s e -l env -d 'Set a variable, or remove one with NAME- (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l requests -d 'New requests, such as cpu=2,memory=8Gi' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l limits -d 'New limits, such as cpu=2,memory=8Gi' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -s c -l containers -d 'The container that --env, --requests and --limits change [default: all]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l max-unavailable -d 'How many instances an update may take down at once' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l max-surge -d 'How many instances an update may add for a while' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l service-version -d 'KubeBlocks: a new version of the database' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l storage -d 'KubeBlocks: a larger size for the volumes of a claim template (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l shards -d 'KubeBlocks: a new number of shards' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l dry-run -d 'Show the plan and pass the gates, but store nothing' -r -f -a "none\t''
client\t'Send no write'
server\t'Let the API server check each write without storing it'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l fail-on -d 'Stop with exit code 3 if the plan has any of these (comma-separated)' -r -f -a "change\t''
create\t''
delete\t''
recreate\t''
restart\t''
resize\t''
patch\t''
volume-deletion\t''
outage\t''
blocked\t''
ignored\t''
stale-config\t''
no-room\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l min-ready -d 'Stop with exit code 3 if a set, or this role, would have fewer ready instances (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l expect -d 'Stop with exit code 3 unless the change is that of this earlier plan -o json, and adds no step or loss' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l allow -d 'Write although the plan has these (comma-separated)' -r -f -a "volume-deletion\t'A volume is deleted or detached, now or later'
quorum-loss\t'A wave loses a quorum of three or more voters'
version-change\t'A database goes to a lower or another major version'
blocked\t'The rollout cannot finish'
rejected\t'The controller will refuse the spec'
unknown\t'The effect is not modelled'
revert\t'An owner or autoscaler would undo the change'
field-conflict\t'A server-side apply takes a field from another manager'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -s o -l output -d 'How to print the plan' -r -f -a "table\t''
wide\t''
json\t''
yaml\t''
markdown\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l wait -d 'Follow the rollout to its end' -r -f -a "true\t''
false\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l timeout -d 'Give up after this long, such as 90s or 10m [default: no limit]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l progress-deadline -d 'Call the rollout stuck once a new pod has been failing, or nothing has moved, for this long' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l stable-for -d 'Succeed only once the end has lasted this long with no restart or lost readiness' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l until -d 'What counts as success' -r -f -a "done\t'Every instance is updated and ready'
held\t'That, or the rollout rests at a pause, partition or window'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l snapshot -d 'Read a dump or manifests instead of a cluster: a file, a folder or - (repeatable)' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l controller -d 'Plan for this controller version, such as rbg@0.8 or kubeblocks@1.0 (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l assume -d 'Take a feature gate to be on or off (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -s n -l namespace -d 'The namespace to work in' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l context -d 'The kubeconfig context to use' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l kubeconfig -d 'The kubeconfig file to use, in place of those in $KUBECONFIG' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l request-timeout -d 'How long one request may take; 0 for no limit [default: 30s]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -s R -l recursive -d 'Read the folders of -f recursively'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l direct -d 'Write to the named object even if its owner would undo that'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l server-side -d 'Merge the manifests as a server-side apply does, in the name of the object\'s own applier or else of kubectl'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l force-conflicts -d 'With --server-side, take fields from other managers; the same as --allow field-conflict'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -s y -l yes -d 'Do not ask before disrupting instances; this allows nothing else'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l undo-on-failure -d 'With --wait: when the rollout is stuck, restore the earlier template and follow that; still exit code 4'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -l show-secrets -d 'Print the credentials in templates, logs and errors, which are otherwise hidden'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand apply" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand scale" -l role -d 'Only this role of an RBG group' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand scale" -l component -d 'Only this component of a Cluster or CacheRuntime' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand scale" -l replicas -d 'The new number of instances, or that of one role or component (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand scale" -l remove -d 'Remove this instance, and lower the count by one unless --replicas is given (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand scale" -l current-replicas -d 'Stop with exit code 3 unless this is the number now' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand scale" -l dry-run -d 'Show the plan and pass the gates, but store nothing' -r -f -a "none\t''
client\t'Send no write'
server\t'Let the API server check each write without storing it'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand scale" -l fail-on -d 'Stop with exit code 3 if the plan has any of these (comma-separated)' -r -f -a "change\t''
create\t''
delete\t''
recreate\t''
restart\t''
resize\t''
patch\t''
volume-deletion\t''
outage\t''
blocked\t''
ignored\t''
stale-config\t''
no-room\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand scale" -l min-ready -d 'Stop with exit code 3 if a set, or this role, would have fewer ready instances (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand scale" -l expect -d 'Stop with exit code 3 unless the change is that of this earlier plan -o json, and adds no step or loss' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand scale" -l allow -d 'Write although the plan has these (comma-separated)' -r -f -a "volume-deletion\t'A volume is deleted or detached, now or later'
quorum-loss\t'A wave loses a quorum of three or more voters'
version-change\t'A database goes to a lower or another major version'
blocked\t'The rollout cannot finish'
rejected\t'The controller will refuse the spec'
unknown\t'The effect is not modelled'
revert\t'An owner or autoscaler would undo the change'
field-conflict\t'A server-side apply takes a field from another manager'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand scale" -s o -l output -d 'How to print the plan' -r -f -a "table\t''
wide\t''
json\t''
yaml\t''
markdown\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand scale" -l wait -d 'Follow the rollout to its end' -r -f -a "true\t''
false\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand scale" -l timeout -d 'Give up after this long, such as 90s or 10m [default: no limit]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand scale" -l progress-deadline -d 'Call the rollout stuck once a new pod has been failing, or nothing has moved, for this long' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand scale" -l stable-for -d 'Succeed only once the end has lasted this long with no restart or lost readiness' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand scale" -l until -d 'What counts as success' -r -f -a "done\t'Every instance is updated and ready'
held\t'That, or the rollout rests at a pause, partition or window'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand scale" -l snapshot -d 'Read a dump or manifests instead of a cluster: a file, a folder or - (repeatable)' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand scale" -l controller -d 'Plan for this controller version, such as rbg@0.8 or kubeblocks@1.0 (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand scale" -l assume -d 'Take a feature gate to be on or off (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand scale" -s n -l namespace -d 'The namespace to work in' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand scale" -l context -d 'The kubeconfig context to use' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand scale" -l kubeconfig -d 'The kubeconfig file to use, in place of those in $KUBECONFIG' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand scale" -l request-timeout -d 'How long one request may take; 0 for no limit [default: 30s]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand scale" -l keep-volumes -d 'Let the volumes of the removed instances stay'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand scale" -l direct -d 'Write to the named object even if its owner would undo that'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand scale" -s y -l yes -d 'Do not ask before disrupting instances; this allows nothing else'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand scale" -l undo-on-failure -d 'With --wait: when the rollout is stuck, restore the earlier template and follow that; still exit code 4'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand scale" -l show-secrets -d 'Print the credentials in templates, logs and errors, which are otherwise hidden'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand scale" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand pause" -l role -d 'Only this role of an RBG group' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand pause" -l component -d 'Only this component of a Cluster or CacheRuntime' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand pause" -l dry-run -d 'Show the plan and pass the gates, but store nothing' -r -f -a "none\t''
client\t'Send no write'
server\t'Let the API server check each write without storing it'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand pause" -l fail-on -d 'Stop with exit code 3 if the plan has any of these (comma-separated)' -r -f -a "change\t''
create\t''
delete\t''
recreate\t''
restart\t''
resize\t''
patch\t''
volume-deletion\t''
outage\t''
blocked\t''
ignored\t''
stale-config\t''
no-room\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand pause" -l min-ready -d 'Stop with exit code 3 if a set, or this role, would have fewer ready instances (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand pause" -l expect -d 'Stop with exit code 3 unless the change is that of this earlier plan -o json, and adds no step or loss' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand pause" -l allow -d 'Write although the plan has these (comma-separated)' -r -f -a "volume-deletion\t'A volume is deleted or detached, now or later'
quorum-loss\t'A wave loses a quorum of three or more voters'
version-change\t'A database goes to a lower or another major version'
blocked\t'The rollout cannot finish'
rejected\t'The controller will refuse the spec'
unknown\t'The effect is not modelled'
revert\t'An owner or autoscaler would undo the change'
field-conflict\t'A server-side apply takes a field from another manager'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand pause" -s o -l output -d 'How to print the plan' -r -f -a "table\t''
wide\t''
json\t''
yaml\t''
markdown\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand pause" -l wait -d 'Follow the rollout to its end' -r -f -a "true\t''
false\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand pause" -l timeout -d 'Give up after this long, such as 90s or 10m [default: no limit]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand pause" -l progress-deadline -d 'Call the rollout stuck once a new pod has been failing, or nothing has moved, for this long' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand pause" -l stable-for -d 'Succeed only once the end has lasted this long with no restart or lost readiness' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand pause" -l until -d 'What counts as success' -r -f -a "done\t'Every instance is updated and ready'
held\t'That, or the rollout rests at a pause, partition or window'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand pause" -l snapshot -d 'Read a dump or manifests instead of a cluster: a file, a folder or - (repeatable)' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand pause" -l controller -d 'Plan for this controller version, such as rbg@0.8 or kubeblocks@1.0 (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand pause" -l assume -d 'Take a feature gate to be on or off (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand pause" -s n -l namespace -d 'The namespace to work in' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand pause" -l context -d 'The kubeconfig context to use' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand pause" -l kubeconfig -d 'The kubeconfig file to use, in place of those in $KUBECONFIG' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand pause" -l request-timeout -d 'How long one request may take; 0 for no limit [default: 30s]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand pause" -l direct -d 'Write to the named object even if its owner would undo that'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand pause" -s y -l yes -d 'Do not ask before disrupting instances; this allows nothing else'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand pause" -l undo-on-failure -d 'With --wait: when the rollout is stuck, restore the earlier template and follow that; still exit code 4'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand pause" -l show-secrets -d 'Print the credentials in templates, logs and errors, which are otherwise hidden'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand pause" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand resume" -l role -d 'Only this role of an RBG group' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand resume" -l component -d 'Only this component of a Cluster or CacheRuntime' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand resume" -l dry-run -d 'Show the plan and pass the gates, but store nothing' -r -f -a "none\t''
client\t'Send no write'
server\t'Let the API server check each write without storing it'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand resume" -l fail-on -d 'Stop with exit code 3 if the plan has any of these (comma-separated)' -r -f -a "change\t''
create\t''
delete\t''
recreate\t''
restart\t''
resize\t''
patch\t''
volume-deletion\t''
outage\t''
blocked\t''
ignored\t''
stale-config\t''
no-room\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand resume" -l min-ready -d 'Stop with exit code 3 if a set, or this role, would have fewer ready instances (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand resume" -l expect -d 'Stop with exit code 3 unless the change is that of this earlier plan -o json, and adds no step or loss' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand resume" -l allow -d 'Write although the plan has these (comma-separated)' -r -f -a "volume-deletion\t'A volume is deleted or detached, now or later'
quorum-loss\t'A wave loses a quorum of three or more voters'
version-change\t'A database goes to a lower or another major version'
blocked\t'The rollout cannot finish'
rejected\t'The controller will refuse the spec'
unknown\t'The effect is not modelled'
revert\t'An owner or autoscaler would undo the change'
field-conflict\t'A server-side apply takes a field from another manager'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand resume" -s o -l output -d 'How to print the plan' -r -f -a "table\t''
wide\t''
json\t''
yaml\t''
markdown\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand resume" -l wait -d 'Follow the rollout to its end' -r -f -a "true\t''
false\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand resume" -l timeout -d 'Give up after this long, such as 90s or 10m [default: no limit]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand resume" -l progress-deadline -d 'Call the rollout stuck once a new pod has been failing, or nothing has moved, for this long' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand resume" -l stable-for -d 'Succeed only once the end has lasted this long with no restart or lost readiness' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand resume" -l until -d 'What counts as success' -r -f -a "done\t'Every instance is updated and ready'
held\t'That, or the rollout rests at a pause, partition or window'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand resume" -l snapshot -d 'Read a dump or manifests instead of a cluster: a file, a folder or - (repeatable)' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand resume" -l controller -d 'Plan for this controller version, such as rbg@0.8 or kubeblocks@1.0 (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand resume" -l assume -d 'Take a feature gate to be on or off (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand resume" -s n -l namespace -d 'The namespace to work in' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand resume" -l context -d 'The kubeconfig context to use' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand resume" -l kubeconfig -d 'The kubeconfig file to use, in place of those in $KUBECONFIG' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand resume" -l request-timeout -d 'How long one request may take; 0 for no limit [default: 30s]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand resume" -l direct -d 'Write to the named object even if its owner would undo that'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand resume" -s y -l yes -d 'Do not ask before disrupting instances; this allows nothing else'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand resume" -l undo-on-failure -d 'With --wait: when the rollout is stuck, restore the earlier template and follow that; still exit code 4'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand resume" -l show-secrets -d 'Print the credentials in templates, logs and errors, which are otherwise hidden'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand resume" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and not __fish_seen_subcommand_from status pause resume promote restart history undo" -l snapshot -d 'Read a dump or manifests instead of a cluster: a file, a folder or - (repeatable)' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and not __fish_seen_subcommand_from status pause resume promote restart history undo" -l controller -d 'Plan for this controller version, such as rbg@0.8 or kubeblocks@1.0 (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and not __fish_seen_subcommand_from status pause resume promote restart history undo" -l assume -d 'Take a feature gate to be on or off (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and not __fish_seen_subcommand_from status pause resume promote restart history undo" -s n -l namespace -d 'The namespace to work in' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and not __fish_seen_subcommand_from status pause resume promote restart history undo" -l context -d 'The kubeconfig context to use' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and not __fish_seen_subcommand_from status pause resume promote restart history undo" -l kubeconfig -d 'The kubeconfig file to use, in place of those in $KUBECONFIG' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and not __fish_seen_subcommand_from status pause resume promote restart history undo" -l request-timeout -d 'How long one request may take; 0 for no limit [default: 30s]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and not __fish_seen_subcommand_from status pause resume promote restart history undo" -l show-secrets -d 'Print the credentials in templates, logs and errors, which are otherwise hidden'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and not __fish_seen_subcommand_from status pause resume promote restart history undo" -s h -l help -d 'Print help'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and not __fish_seen_subcommand_from status pause resume promote restart history undo" -f -a "status" -d 'Follow a rollout to its end, and say why if it is stuck'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and not __fish_seen_subcommand_from status pause resume promote restart history undo" -f -a "pause" -d 'Stop updates from starting'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and not __fish_seen_subcommand_from status pause resume promote restart history undo" -f -a "resume" -d 'Let a paused rollout go on, and show the plan that this releases'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and not __fish_seen_subcommand_from status pause resume promote restart history undo" -f -a "promote" -d 'Widen a canary, or end it so that every instance updates'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and not __fish_seen_subcommand_from status pause resume promote restart history undo" -f -a "restart" -d 'Replace the pods of all instances, or of named ones, within the budget'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and not __fish_seen_subcommand_from status pause resume promote restart history undo" -f -a "history" -d 'List earlier templates, and what changed in each'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and not __fish_seen_subcommand_from status pause resume promote restart history undo" -f -a "undo" -d 'Restore an earlier template, and free the instances that would stay stranded'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from status" -l role -d 'Only this role of an RBG group' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from status" -l component -d 'Only this component of a Cluster or CacheRuntime' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from status" -l expect -d 'Follow the targets of this earlier plan -o json, once its changes have arrived' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from status" -s w -l watch -d 'With false, look once' -r -f -a "true\t''
false\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from status" -s o -l output -d 'How to print progress; json is one line per change' -r -f -a "table\t''
wide\t''
json\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from status" -l timeout -d 'Give up after this long, such as 90s or 10m [default: no limit]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from status" -l progress-deadline -d 'Call the rollout stuck once a new pod has been failing, or nothing has moved, for this long' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from status" -l stable-for -d 'Succeed only once the end has lasted this long with no restart or lost readiness' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from status" -l until -d 'What counts as success' -r -f -a "done\t'Every instance is updated and ready'
held\t'That, or the rollout rests at a pause, partition or window'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from status" -l snapshot -d 'Read a dump or manifests instead of a cluster: a file, a folder or - (repeatable)' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from status" -l controller -d 'Plan for this controller version, such as rbg@0.8 or kubeblocks@1.0 (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from status" -l assume -d 'Take a feature gate to be on or off (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from status" -s n -l namespace -d 'The namespace to work in' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from status" -l context -d 'The kubeconfig context to use' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from status" -l kubeconfig -d 'The kubeconfig file to use, in place of those in $KUBECONFIG' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from status" -l request-timeout -d 'How long one request may take; 0 for no limit [default: 30s]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from status" -l show-secrets -d 'Print the credentials in templates, logs and errors, which are otherwise hidden'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from status" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from pause" -l role -d 'Only this role of an RBG group' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from pause" -l component -d 'Only this component of a Cluster or CacheRuntime' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from pause" -l dry-run -d 'Show the plan and pass the gates, but store nothing' -r -f -a "none\t''
client\t'Send no write'
server\t'Let the API server check each write without storing it'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from pause" -l fail-on -d 'Stop with exit code 3 if the plan has any of these (comma-separated)' -r -f -a "change\t''
create\t''
delete\t''
recreate\t''
restart\t''
resize\t''
patch\t''
volume-deletion\t''
outage\t''
blocked\t''
ignored\t''
stale-config\t''
no-room\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from pause" -l min-ready -d 'Stop with exit code 3 if a set, or this role, would have fewer ready instances (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from pause" -l expect -d 'Stop with exit code 3 unless the change is that of this earlier plan -o json, and adds no step or loss' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from pause" -l allow -d 'Write although the plan has these (comma-separated)' -r -f -a "volume-deletion\t'A volume is deleted or detached, now or later'
quorum-loss\t'A wave loses a quorum of three or more voters'
version-change\t'A database goes to a lower or another major version'
blocked\t'The rollout cannot finish'
rejected\t'The controller will refuse the spec'
unknown\t'The effect is not modelled'
revert\t'An owner or autoscaler would undo the change'
field-conflict\t'A server-side apply takes a field from another manager'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from pause" -s o -l output -d 'How to print the plan' -r -f -a "table\t''
wide\t''
json\t''
yaml\t''
markdown\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from pause" -l wait -d 'Follow the rollout to its end' -r -f -a "true\t''
false\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from pause" -l timeout -d 'Give up after this long, such as 90s or 10m [default: no limit]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from pause" -l progress-deadline -d 'Call the rollout stuck once a new pod has been failing, or nothing has moved, for this long' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from pause" -l stable-for -d 'Succeed only once the end has lasted this long with no restart or lost readiness' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from pause" -l until -d 'What counts as success' -r -f -a "done\t'Every instance is updated and ready'
held\t'That, or the rollout rests at a pause, partition or window'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from pause" -l snapshot -d 'Read a dump or manifests instead of a cluster: a file, a folder or - (repeatable)' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from pause" -l controller -d 'Plan for this controller version, such as rbg@0.8 or kubeblocks@1.0 (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from pause" -l assume -d 'Take a feature gate to be on or off (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from pause" -s n -l namespace -d 'The namespace to work in' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from pause" -l context -d 'The kubeconfig context to use' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from pause" -l kubeconfig -d 'The kubeconfig file to use, in place of those in $KUBECONFIG' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from pause" -l request-timeout -d 'How long one request may take; 0 for no limit [default: 30s]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from pause" -l direct -d 'Write to the named object even if its owner would undo that'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from pause" -s y -l yes -d 'Do not ask before disrupting instances; this allows nothing else'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from pause" -l undo-on-failure -d 'With --wait: when the rollout is stuck, restore the earlier template and follow that; still exit code 4'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from pause" -l show-secrets -d 'Print the credentials in templates, logs and errors, which are otherwise hidden'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from pause" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from resume" -l role -d 'Only this role of an RBG group' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from resume" -l component -d 'Only this component of a Cluster or CacheRuntime' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from resume" -l dry-run -d 'Show the plan and pass the gates, but store nothing' -r -f -a "none\t''
client\t'Send no write'
server\t'Let the API server check each write without storing it'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from resume" -l fail-on -d 'Stop with exit code 3 if the plan has any of these (comma-separated)' -r -f -a "change\t''
create\t''
delete\t''
recreate\t''
restart\t''
resize\t''
patch\t''
volume-deletion\t''
outage\t''
blocked\t''
ignored\t''
stale-config\t''
no-room\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from resume" -l min-ready -d 'Stop with exit code 3 if a set, or this role, would have fewer ready instances (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from resume" -l expect -d 'Stop with exit code 3 unless the change is that of this earlier plan -o json, and adds no step or loss' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from resume" -l allow -d 'Write although the plan has these (comma-separated)' -r -f -a "volume-deletion\t'A volume is deleted or detached, now or later'
quorum-loss\t'A wave loses a quorum of three or more voters'
version-change\t'A database goes to a lower or another major version'
blocked\t'The rollout cannot finish'
rejected\t'The controller will refuse the spec'
unknown\t'The effect is not modelled'
revert\t'An owner or autoscaler would undo the change'
field-conflict\t'A server-side apply takes a field from another manager'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from resume" -s o -l output -d 'How to print the plan' -r -f -a "table\t''
wide\t''
json\t''
yaml\t''
markdown\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from resume" -l wait -d 'Follow the rollout to its end' -r -f -a "true\t''
false\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from resume" -l timeout -d 'Give up after this long, such as 90s or 10m [default: no limit]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from resume" -l progress-deadline -d 'Call the rollout stuck once a new pod has been failing, or nothing has moved, for this long' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from resume" -l stable-for -d 'Succeed only once the end has lasted this long with no restart or lost readiness' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from resume" -l until -d 'What counts as success' -r -f -a "done\t'Every instance is updated and ready'
held\t'That, or the rollout rests at a pause, partition or window'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from resume" -l snapshot -d 'Read a dump or manifests instead of a cluster: a file, a folder or - (repeatable)' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from resume" -l controller -d 'Plan for this controller version, such as rbg@0.8 or kubeblocks@1.0 (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from resume" -l assume -d 'Take a feature gate to be on or off (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from resume" -s n -l namespace -d 'The namespace to work in' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from resume" -l context -d 'The kubeconfig context to use' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from resume" -l kubeconfig -d 'The kubeconfig file to use, in place of those in $KUBECONFIG' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from resume" -l request-timeout -d 'How long one request may take; 0 for no limit [default: 30s]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from resume" -l direct -d 'Write to the named object even if its owner would undo that'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from resume" -s y -l yes -d 'Do not ask before disrupting instances; this allows nothing else'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from resume" -l undo-on-failure -d 'With --wait: when the rollout is stuck, restore the earlier template and follow that; still exit code 4'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from resume" -l show-secrets -d 'Print the credentials in templates, logs and errors, which are otherwise hidden'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from resume" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from promote" -l role -d 'Only this role of an RBG group' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from promote" -l component -d 'Only this component of a Cluster or CacheRuntime' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from promote" -l to -l canary -d 'Let this many instances be updated in all [default: every one]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from promote" -l dry-run -d 'Show the plan and pass the gates, but store nothing' -r -f -a "none\t''
client\t'Send no write'
server\t'Let the API server check each write without storing it'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from promote" -l fail-on -d 'Stop with exit code 3 if the plan has any of these (comma-separated)' -r -f -a "change\t''
create\t''
delete\t''
recreate\t''
restart\t''
resize\t''
patch\t''
volume-deletion\t''
outage\t''
blocked\t''
ignored\t''
stale-config\t''
no-room\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from promote" -l min-ready -d 'Stop with exit code 3 if a set, or this role, would have fewer ready instances (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from promote" -l expect -d 'Stop with exit code 3 unless the change is that of this earlier plan -o json, and adds no step or loss' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from promote" -l allow -d 'Write although the plan has these (comma-separated)' -r -f -a "volume-deletion\t'A volume is deleted or detached, now or later'
quorum-loss\t'A wave loses a quorum of three or more voters'
version-change\t'A database goes to a lower or another major version'
blocked\t'The rollout cannot finish'
rejected\t'The controller will refuse the spec'
unknown\t'The effect is not modelled'
revert\t'An owner or autoscaler would undo the change'
field-conflict\t'A server-side apply takes a field from another manager'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from promote" -s o -l output -d 'How to print the plan' -r -f -a "table\t''
wide\t''
json\t''
yaml\t''
markdown\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from promote" -l wait -d 'Follow the rollout to its end' -r -f -a "true\t''
false\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from promote" -l timeout -d 'Give up after this long, such as 90s or 10m [default: no limit]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from promote" -l progress-deadline -d 'Call the rollout stuck once a new pod has been failing, or nothing has moved, for this long' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from promote" -l stable-for -d 'Succeed only once the end has lasted this long with no restart or lost readiness' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from promote" -l until -d 'What counts as success' -r -f -a "done\t'Every instance is updated and ready'
held\t'That, or the rollout rests at a pause, partition or window'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from promote" -l snapshot -d 'Read a dump or manifests instead of a cluster: a file, a folder or - (repeatable)' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from promote" -l controller -d 'Plan for this controller version, such as rbg@0.8 or kubeblocks@1.0 (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from promote" -l assume -d 'Take a feature gate to be on or off (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from promote" -s n -l namespace -d 'The namespace to work in' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from promote" -l context -d 'The kubeconfig context to use' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from promote" -l kubeconfig -d 'The kubeconfig file to use, in place of those in $KUBECONFIG' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from promote" -l request-timeout -d 'How long one request may take; 0 for no limit [default: 30s]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from promote" -l direct -d 'Write to the named object even if its owner would undo that'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from promote" -s y -l yes -d 'Do not ask before disrupting instances; this allows nothing else'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from promote" -l undo-on-failure -d 'With --wait: when the rollout is stuck, restore the earlier template and follow that; still exit code 4'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from promote" -l show-secrets -d 'Print the credentials in templates, logs and errors, which are otherwise hidden'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from promote" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from restart" -l role -d 'Only this role of an RBG group' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from restart" -l component -d 'Only this component of a Cluster or CacheRuntime' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from restart" -l instance -d 'Restart only this instance (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from restart" -l dry-run -d 'Show the plan and pass the gates, but store nothing' -r -f -a "none\t''
client\t'Send no write'
server\t'Let the API server check each write without storing it'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from restart" -l fail-on -d 'Stop with exit code 3 if the plan has any of these (comma-separated)' -r -f -a "change\t''
create\t''
delete\t''
recreate\t''
restart\t''
resize\t''
patch\t''
volume-deletion\t''
outage\t''
blocked\t''
ignored\t''
stale-config\t''
no-room\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from restart" -l min-ready -d 'Stop with exit code 3 if a set, or this role, would have fewer ready instances (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from restart" -l expect -d 'Stop with exit code 3 unless the change is that of this earlier plan -o json, and adds no step or loss' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from restart" -l allow -d 'Write although the plan has these (comma-separated)' -r -f -a "volume-deletion\t'A volume is deleted or detached, now or later'
quorum-loss\t'A wave loses a quorum of three or more voters'
version-change\t'A database goes to a lower or another major version'
blocked\t'The rollout cannot finish'
rejected\t'The controller will refuse the spec'
unknown\t'The effect is not modelled'
revert\t'An owner or autoscaler would undo the change'
field-conflict\t'A server-side apply takes a field from another manager'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from restart" -s o -l output -d 'How to print the plan' -r -f -a "table\t''
wide\t''
json\t''
yaml\t''
markdown\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from restart" -l wait -d 'Follow the rollout to its end' -r -f -a "true\t''
false\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from restart" -l timeout -d 'Give up after this long, such as 90s or 10m [default: no limit]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from restart" -l progress-deadline -d 'Call the rollout stuck once a new pod has been failing, or nothing has moved, for this long' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from restart" -l stable-for -d 'Succeed only once the end has lasted this long with no restart or lost readiness' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from restart" -l until -d 'What counts as success' -r -f -a "done\t'Every instance is updated and ready'
held\t'That, or the rollout rests at a pause, partition or window'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from restart" -l snapshot -d 'Read a dump or manifests instead of a cluster: a file, a folder or - (repeatable)' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from restart" -l controller -d 'Plan for this controller version, such as rbg@0.8 or kubeblocks@1.0 (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from restart" -l assume -d 'Take a feature gate to be on or off (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from restart" -s n -l namespace -d 'The namespace to work in' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from restart" -l context -d 'The kubeconfig context to use' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from restart" -l kubeconfig -d 'The kubeconfig file to use, in place of those in $KUBECONFIG' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from restart" -l request-timeout -d 'How long one request may take; 0 for no limit [default: 30s]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from restart" -s y -l yes -d 'Do not ask before disrupting instances; this allows nothing else'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from restart" -l undo-on-failure -d 'With --wait: when the rollout is stuck, restore the earlier template and follow that; still exit code 4'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from restart" -l show-secrets -d 'Print the credentials in templates, logs and errors, which are otherwise hidden'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from restart" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from history" -l role -d 'Only this role of an RBG group' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from history" -l component -d 'Only this component of a Cluster or CacheRuntime' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from history" -l revision -d 'Show only this revision' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from history" -s o -l output -d 'How to print the revisions' -r -f -a "table\t''
wide\t''
json\t''
yaml\t''
markdown\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from history" -l snapshot -d 'Read a dump or manifests instead of a cluster: a file, a folder or - (repeatable)' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from history" -l controller -d 'Plan for this controller version, such as rbg@0.8 or kubeblocks@1.0 (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from history" -l assume -d 'Take a feature gate to be on or off (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from history" -s n -l namespace -d 'The namespace to work in' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from history" -l context -d 'The kubeconfig context to use' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from history" -l kubeconfig -d 'The kubeconfig file to use, in place of those in $KUBECONFIG' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from history" -l request-timeout -d 'How long one request may take; 0 for no limit [default: 30s]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from history" -l show-secrets -d 'Print the credentials in templates, logs and errors, which are otherwise hidden'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from history" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from undo" -l role -d 'Only this role of an RBG group' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from undo" -l component -d 'Only this component of a Cluster or CacheRuntime' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from undo" -l to-revision -d 'A revision from rollout history [default: the last one that differs]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from undo" -l dry-run -d 'Show the plan and pass the gates, but store nothing' -r -f -a "none\t''
client\t'Send no write'
server\t'Let the API server check each write without storing it'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from undo" -l fail-on -d 'Stop with exit code 3 if the plan has any of these (comma-separated)' -r -f -a "change\t''
create\t''
delete\t''
recreate\t''
restart\t''
resize\t''
patch\t''
volume-deletion\t''
outage\t''
blocked\t''
ignored\t''
stale-config\t''
no-room\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from undo" -l min-ready -d 'Stop with exit code 3 if a set, or this role, would have fewer ready instances (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from undo" -l expect -d 'Stop with exit code 3 unless the change is that of this earlier plan -o json, and adds no step or loss' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from undo" -l allow -d 'Write although the plan has these (comma-separated)' -r -f -a "volume-deletion\t'A volume is deleted or detached, now or later'
quorum-loss\t'A wave loses a quorum of three or more voters'
version-change\t'A database goes to a lower or another major version'
blocked\t'The rollout cannot finish'
rejected\t'The controller will refuse the spec'
unknown\t'The effect is not modelled'
revert\t'An owner or autoscaler would undo the change'
field-conflict\t'A server-side apply takes a field from another manager'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from undo" -s o -l output -d 'How to print the plan' -r -f -a "table\t''
wide\t''
json\t''
yaml\t''
markdown\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from undo" -l wait -d 'Follow the rollout to its end' -r -f -a "true\t''
false\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from undo" -l timeout -d 'Give up after this long, such as 90s or 10m [default: no limit]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from undo" -l progress-deadline -d 'Call the rollout stuck once a new pod has been failing, or nothing has moved, for this long' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from undo" -l stable-for -d 'Succeed only once the end has lasted this long with no restart or lost readiness' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from undo" -l until -d 'What counts as success' -r -f -a "done\t'Every instance is updated and ready'
held\t'That, or the rollout rests at a pause, partition or window'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from undo" -l snapshot -d 'Read a dump or manifests instead of a cluster: a file, a folder or - (repeatable)' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from undo" -l controller -d 'Plan for this controller version, such as rbg@0.8 or kubeblocks@1.0 (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from undo" -l assume -d 'Take a feature gate to be on or off (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from undo" -s n -l namespace -d 'The namespace to work in' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from undo" -l context -d 'The kubeconfig context to use' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from undo" -l kubeconfig -d 'The kubeconfig file to use, in place of those in $KUBECONFIG' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from undo" -l request-timeout -d 'How long one request may take; 0 for no limit [default: 30s]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from undo" -l direct -d 'Write to the named object even if its owner would undo that'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from undo" -s y -l yes -d 'Do not ask before disrupting instances; this allows nothing else'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from undo" -l undo-on-failure -d 'With --wait: when the rollout is stuck, restore the earlier template and follow that; still exit code 4'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from undo" -l show-secrets -d 'Print the credentials in templates, logs and errors, which are otherwise hidden'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand rollout; and __fish_seen_subcommand_from undo" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand stop" -l role -d 'Only this role of an RBG group' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand stop" -l component -d 'Only this component of a Cluster or CacheRuntime' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand stop" -l dry-run -d 'Show the plan and pass the gates, but store nothing' -r -f -a "none\t''
client\t'Send no write'
server\t'Let the API server check each write without storing it'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand stop" -l fail-on -d 'Stop with exit code 3 if the plan has any of these (comma-separated)' -r -f -a "change\t''
create\t''
delete\t''
recreate\t''
restart\t''
resize\t''
patch\t''
volume-deletion\t''
outage\t''
blocked\t''
ignored\t''
stale-config\t''
no-room\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand stop" -l min-ready -d 'Stop with exit code 3 if a set, or this role, would have fewer ready instances (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand stop" -l expect -d 'Stop with exit code 3 unless the change is that of this earlier plan -o json, and adds no step or loss' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand stop" -l allow -d 'Write although the plan has these (comma-separated)' -r -f -a "volume-deletion\t'A volume is deleted or detached, now or later'
quorum-loss\t'A wave loses a quorum of three or more voters'
version-change\t'A database goes to a lower or another major version'
blocked\t'The rollout cannot finish'
rejected\t'The controller will refuse the spec'
unknown\t'The effect is not modelled'
revert\t'An owner or autoscaler would undo the change'
field-conflict\t'A server-side apply takes a field from another manager'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand stop" -s o -l output -d 'How to print the plan' -r -f -a "table\t''
wide\t''
json\t''
yaml\t''
markdown\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand stop" -l wait -d 'Follow the rollout to its end' -r -f -a "true\t''
false\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand stop" -l timeout -d 'Give up after this long, such as 90s or 10m [default: no limit]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand stop" -l progress-deadline -d 'Call the rollout stuck once a new pod has been failing, or nothing has moved, for this long' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand stop" -l stable-for -d 'Succeed only once the end has lasted this long with no restart or lost readiness' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand stop" -l until -d 'What counts as success' -r -f -a "done\t'Every instance is updated and ready'
held\t'That, or the rollout rests at a pause, partition or window'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand stop" -l snapshot -d 'Read a dump or manifests instead of a cluster: a file, a folder or - (repeatable)' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand stop" -l controller -d 'Plan for this controller version, such as rbg@0.8 or kubeblocks@1.0 (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand stop" -l assume -d 'Take a feature gate to be on or off (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand stop" -s n -l namespace -d 'The namespace to work in' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand stop" -l context -d 'The kubeconfig context to use' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand stop" -l kubeconfig -d 'The kubeconfig file to use, in place of those in $KUBECONFIG' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand stop" -l request-timeout -d 'How long one request may take; 0 for no limit [default: 30s]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand stop" -s y -l yes -d 'Do not ask before disrupting instances; this allows nothing else'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand stop" -l undo-on-failure -d 'With --wait: when the rollout is stuck, restore the earlier template and follow that; still exit code 4'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand stop" -l show-secrets -d 'Print the credentials in templates, logs and errors, which are otherwise hidden'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand stop" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand start" -l role -d 'Only this role of an RBG group' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand start" -l component -d 'Only this component of a Cluster or CacheRuntime' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand start" -l dry-run -d 'Show the plan and pass the gates, but store nothing' -r -f -a "none\t''
client\t'Send no write'
server\t'Let the API server check each write without storing it'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand start" -l fail-on -d 'Stop with exit code 3 if the plan has any of these (comma-separated)' -r -f -a "change\t''
create\t''
delete\t''
recreate\t''
restart\t''
resize\t''
patch\t''
volume-deletion\t''
outage\t''
blocked\t''
ignored\t''
stale-config\t''
no-room\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand start" -l min-ready -d 'Stop with exit code 3 if a set, or this role, would have fewer ready instances (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand start" -l expect -d 'Stop with exit code 3 unless the change is that of this earlier plan -o json, and adds no step or loss' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand start" -l allow -d 'Write although the plan has these (comma-separated)' -r -f -a "volume-deletion\t'A volume is deleted or detached, now or later'
quorum-loss\t'A wave loses a quorum of three or more voters'
version-change\t'A database goes to a lower or another major version'
blocked\t'The rollout cannot finish'
rejected\t'The controller will refuse the spec'
unknown\t'The effect is not modelled'
revert\t'An owner or autoscaler would undo the change'
field-conflict\t'A server-side apply takes a field from another manager'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand start" -s o -l output -d 'How to print the plan' -r -f -a "table\t''
wide\t''
json\t''
yaml\t''
markdown\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand start" -l wait -d 'Follow the rollout to its end' -r -f -a "true\t''
false\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand start" -l timeout -d 'Give up after this long, such as 90s or 10m [default: no limit]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand start" -l progress-deadline -d 'Call the rollout stuck once a new pod has been failing, or nothing has moved, for this long' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand start" -l stable-for -d 'Succeed only once the end has lasted this long with no restart or lost readiness' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand start" -l until -d 'What counts as success' -r -f -a "done\t'Every instance is updated and ready'
held\t'That, or the rollout rests at a pause, partition or window'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand start" -l snapshot -d 'Read a dump or manifests instead of a cluster: a file, a folder or - (repeatable)' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand start" -l controller -d 'Plan for this controller version, such as rbg@0.8 or kubeblocks@1.0 (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand start" -l assume -d 'Take a feature gate to be on or off (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand start" -s n -l namespace -d 'The namespace to work in' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand start" -l context -d 'The kubeconfig context to use' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand start" -l kubeconfig -d 'The kubeconfig file to use, in place of those in $KUBECONFIG' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand start" -l request-timeout -d 'How long one request may take; 0 for no limit [default: 30s]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand start" -s y -l yes -d 'Do not ask before disrupting instances; this allows nothing else'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand start" -l undo-on-failure -d 'With --wait: when the rollout is stuck, restore the earlier template and follow that; still exit code 4'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand start" -l show-secrets -d 'Print the credentials in templates, logs and errors, which are otherwise hidden'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand start" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand switchover" -l to -d 'The instance that is to be the primary [default: the database picks one]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand switchover" -l role -d 'Only this role of an RBG group' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand switchover" -l component -d 'Only this component of a Cluster or CacheRuntime' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand switchover" -l dry-run -d 'Show the plan and pass the gates, but store nothing' -r -f -a "none\t''
client\t'Send no write'
server\t'Let the API server check each write without storing it'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand switchover" -l fail-on -d 'Stop with exit code 3 if the plan has any of these (comma-separated)' -r -f -a "change\t''
create\t''
delete\t''
recreate\t''
restart\t''
resize\t''
patch\t''
volume-deletion\t''
outage\t''
blocked\t''
ignored\t''
stale-config\t''
no-room\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand switchover" -l min-ready -d 'Stop with exit code 3 if a set, or this role, would have fewer ready instances (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand switchover" -l expect -d 'Stop with exit code 3 unless the change is that of this earlier plan -o json, and adds no step or loss' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand switchover" -l allow -d 'Write although the plan has these (comma-separated)' -r -f -a "volume-deletion\t'A volume is deleted or detached, now or later'
quorum-loss\t'A wave loses a quorum of three or more voters'
version-change\t'A database goes to a lower or another major version'
blocked\t'The rollout cannot finish'
rejected\t'The controller will refuse the spec'
unknown\t'The effect is not modelled'
revert\t'An owner or autoscaler would undo the change'
field-conflict\t'A server-side apply takes a field from another manager'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand switchover" -s o -l output -d 'How to print the plan' -r -f -a "table\t''
wide\t''
json\t''
yaml\t''
markdown\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand switchover" -l wait -d 'Follow the rollout to its end' -r -f -a "true\t''
false\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand switchover" -l timeout -d 'Give up after this long, such as 90s or 10m [default: no limit]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand switchover" -l progress-deadline -d 'Call the rollout stuck once a new pod has been failing, or nothing has moved, for this long' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand switchover" -l stable-for -d 'Succeed only once the end has lasted this long with no restart or lost readiness' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand switchover" -l until -d 'What counts as success' -r -f -a "done\t'Every instance is updated and ready'
held\t'That, or the rollout rests at a pause, partition or window'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand switchover" -l snapshot -d 'Read a dump or manifests instead of a cluster: a file, a folder or - (repeatable)' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand switchover" -l controller -d 'Plan for this controller version, such as rbg@0.8 or kubeblocks@1.0 (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand switchover" -l assume -d 'Take a feature gate to be on or off (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand switchover" -s n -l namespace -d 'The namespace to work in' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand switchover" -l context -d 'The kubeconfig context to use' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand switchover" -l kubeconfig -d 'The kubeconfig file to use, in place of those in $KUBECONFIG' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand switchover" -l request-timeout -d 'How long one request may take; 0 for no limit [default: 30s]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand switchover" -s y -l yes -d 'Do not ask before disrupting instances; this allows nothing else'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand switchover" -l undo-on-failure -d 'With --wait: when the rollout is stuck, restore the earlier template and follow that; still exit code 4'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand switchover" -l show-secrets -d 'Print the credentials in templates, logs and errors, which are otherwise hidden'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand switchover" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand get" -l role -d 'Only this role of an RBG group' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand get" -l component -d 'Only this component of a Cluster or CacheRuntime' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand get" -s l -l selector -d 'Only sets that have these labels, or whose owner has' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand get" -s o -l output -d 'How to print the sets' -r -f -a "table\t''
wide\t''
json\t''
yaml\t''
name\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand get" -l snapshot -d 'Read a dump or manifests instead of a cluster: a file, a folder or - (repeatable)' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand get" -l controller -d 'Plan for this controller version, such as rbg@0.8 or kubeblocks@1.0 (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand get" -l assume -d 'Take a feature gate to be on or off (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand get" -s n -l namespace -d 'The namespace to work in' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand get" -l context -d 'The kubeconfig context to use' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand get" -l kubeconfig -d 'The kubeconfig file to use, in place of those in $KUBECONFIG' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand get" -l request-timeout -d 'How long one request may take; 0 for no limit [default: 30s]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand get" -s A -l all-namespaces -d 'List the sets of every namespace'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand get" -s w -l watch -d 'Keep the output live, until Ctrl-C'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand get" -l show-secrets -d 'Print the credentials in templates, logs and errors, which are otherwise hidden'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand get" -s h -l help -d 'Print help'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand adopt" -s f -l filename -d 'The adopter\'s manifest: a file, a folder or -' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand adopt" -l policy -d 'What wins where the members and the spec differ' -r -f -a "adopt\t'The members must exist, and what they are wins over a given spec'
adopt-or-create\t'The given spec wins; members that are missing are created'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand adopt" -l from -d 'Take the pods and volumes of this StatefulSet, which is deleted' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand adopt" -l member -d 'Take this pod, claim or Instance (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand adopt" -s l -l selector -d 'Take the pods and Instances with these labels' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand adopt" -l dry-run -d 'Show the plan and pass the gates, but store nothing' -r -f -a "none\t''
client\t'Send no write'
server\t'Let the API server check each write without storing it'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand adopt" -l fail-on -d 'Stop with exit code 3 if the plan has any of these (comma-separated)' -r -f -a "change\t''
create\t''
delete\t''
recreate\t''
restart\t''
resize\t''
patch\t''
volume-deletion\t''
outage\t''
blocked\t''
ignored\t''
stale-config\t''
no-room\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand adopt" -l min-ready -d 'Stop with exit code 3 if a set, or this role, would have fewer ready instances (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand adopt" -l expect -d 'Stop with exit code 3 unless the change is that of this earlier plan -o json, and adds no step or loss' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand adopt" -l allow -d 'Write although the plan has these (comma-separated)' -r -f -a "volume-deletion\t'A volume is deleted or detached, now or later'
quorum-loss\t'A wave loses a quorum of three or more voters'
version-change\t'A database goes to a lower or another major version'
blocked\t'The rollout cannot finish'
rejected\t'The controller will refuse the spec'
unknown\t'The effect is not modelled'
revert\t'An owner or autoscaler would undo the change'
field-conflict\t'A server-side apply takes a field from another manager'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand adopt" -s o -l output -d 'How to print the plan' -r -f -a "table\t''
wide\t''
json\t''
yaml\t''
markdown\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand adopt" -l wait -d 'Follow the rollout to its end' -r -f -a "true\t''
false\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand adopt" -l timeout -d 'Give up after this long, such as 90s or 10m [default: no limit]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand adopt" -l progress-deadline -d 'Call the rollout stuck once a new pod has been failing, or nothing has moved, for this long' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand adopt" -l stable-for -d 'Succeed only once the end has lasted this long with no restart or lost readiness' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand adopt" -l until -d 'What counts as success' -r -f -a "done\t'Every instance is updated and ready'
held\t'That, or the rollout rests at a pause, partition or window'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand adopt" -l snapshot -d 'Read a dump or manifests instead of a cluster: a file, a folder or - (repeatable)' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand adopt" -l controller -d 'Plan for this controller version, such as rbg@0.8 or kubeblocks@1.0 (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand adopt" -l assume -d 'Take a feature gate to be on or off (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand adopt" -s n -l namespace -d 'The namespace to work in' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand adopt" -l context -d 'The kubeconfig context to use' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand adopt" -l kubeconfig -d 'The kubeconfig file to use, in place of those in $KUBECONFIG' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand adopt" -l request-timeout -d 'How long one request may take; 0 for no limit [default: 30s]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand adopt" -l read-only -d 'Report and write nothing; a missing member is an error'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand adopt" -s y -l yes -d 'Do not ask before disrupting instances; this allows nothing else'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand adopt" -l undo-on-failure -d 'With --wait: when the rollout is stuck, restore the earlier template and follow that; still exit code 4'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand adopt" -l show-secrets -d 'Print the credentials in templates, logs and errors, which are otherwise hidden'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand adopt" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand release" -l to -d 'Give the members back to the StatefulSet that they were adopted from' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand release" -l dry-run -d 'Show the plan and pass the gates, but store nothing' -r -f -a "none\t''
client\t'Send no write'
server\t'Let the API server check each write without storing it'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand release" -l fail-on -d 'Stop with exit code 3 if the plan has any of these (comma-separated)' -r -f -a "change\t''
create\t''
delete\t''
recreate\t''
restart\t''
resize\t''
patch\t''
volume-deletion\t''
outage\t''
blocked\t''
ignored\t''
stale-config\t''
no-room\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand release" -l min-ready -d 'Stop with exit code 3 if a set, or this role, would have fewer ready instances (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand release" -l expect -d 'Stop with exit code 3 unless the change is that of this earlier plan -o json, and adds no step or loss' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand release" -l allow -d 'Write although the plan has these (comma-separated)' -r -f -a "volume-deletion\t'A volume is deleted or detached, now or later'
quorum-loss\t'A wave loses a quorum of three or more voters'
version-change\t'A database goes to a lower or another major version'
blocked\t'The rollout cannot finish'
rejected\t'The controller will refuse the spec'
unknown\t'The effect is not modelled'
revert\t'An owner or autoscaler would undo the change'
field-conflict\t'A server-side apply takes a field from another manager'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand release" -s o -l output -d 'How to print the plan' -r -f -a "table\t''
wide\t''
json\t''
yaml\t''
markdown\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand release" -l wait -d 'Follow the rollout to its end' -r -f -a "true\t''
false\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand release" -l timeout -d 'Give up after this long, such as 90s or 10m [default: no limit]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand release" -l progress-deadline -d 'Call the rollout stuck once a new pod has been failing, or nothing has moved, for this long' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand release" -l stable-for -d 'Succeed only once the end has lasted this long with no restart or lost readiness' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand release" -l until -d 'What counts as success' -r -f -a "done\t'Every instance is updated and ready'
held\t'That, or the rollout rests at a pause, partition or window'"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand release" -l snapshot -d 'Read a dump or manifests instead of a cluster: a file, a folder or - (repeatable)' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand release" -l controller -d 'Plan for this controller version, such as rbg@0.8 or kubeblocks@1.0 (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand release" -l assume -d 'Take a feature gate to be on or off (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand release" -s n -l namespace -d 'The namespace to work in' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand release" -l context -d 'The kubeconfig context to use' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand release" -l kubeconfig -d 'The kubeconfig file to use, in place of those in $KUBECONFIG' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand release" -l request-timeout -d 'How long one request may take; 0 for no limit [default: 30s]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand release" -s y -l yes -d 'Do not ask before disrupting instances; this allows nothing else'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand release" -l undo-on-failure -d 'With --wait: when the rollout is stuck, restore the earlier template and follow that; still exit code 4'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand release" -l show-secrets -d 'Print the credentials in templates, logs and errors, which are otherwise hidden'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand release" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand explain" -s o -l output -d 'How to print the table' -r -f -a "table\t''
wide\t''
json\t''
yaml\t''
markdown\t''"
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand explain" -l snapshot -d 'Read a dump or manifests instead of a cluster: a file, a folder or - (repeatable)' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand explain" -l controller -d 'Plan for this controller version, such as rbg@0.8 or kubeblocks@1.0 (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand explain" -l assume -d 'Take a feature gate to be on or off (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand explain" -s n -l namespace -d 'The namespace to work in' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand explain" -l context -d 'The kubeconfig context to use' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand explain" -l kubeconfig -d 'The kubeconfig file to use, in place of those in $KUBECONFIG' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand explain" -l request-timeout -d 'How long one request may take; 0 for no limit [default: 30s]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand explain" -l show-secrets -d 'Print the credentials in templates, logs and errors, which are otherwise hidden'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand explain" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand completion" -l snapshot -d 'Read a dump or manifests instead of a cluster: a file, a folder or - (repeatable)' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand completion" -l controller -d 'Plan for this controller version, such as rbg@0.8 or kubeblocks@1.0 (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand completion" -l assume -d 'Take a feature gate to be on or off (repeatable)' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand completion" -s n -l namespace -d 'The namespace to work in' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand completion" -l context -d 'The kubeconfig context to use' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand completion" -l kubeconfig -d 'The kubeconfig file to use, in place of those in $KUBECONFIG' -r -F
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand completion" -l request-timeout -d 'How long one request may take; 0 for no limit [default: 30s]' -r
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand completion" -l show-secrets -d 'Print the credentials in templates, logs and errors, which are otherwise hidden'
complete -c kubectl-instance -n "__fish_kubectl_instance_using_subcommand completion" -s h -l help -d 'Print help (see more with \'--help\')'
