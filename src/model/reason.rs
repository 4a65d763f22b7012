//! Why something is so: a code for scripts, and a sentence for people.

use std::fmt::Display;

use serde::Serialize;

macro_rules! reasons {
    ($($heading:literal $($name:ident: $meaning:literal,)*)*) => {
        /// One cause has one code in every system. Scripts match on it, so a released code keeps its spelling.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
        #[serde(rename_all = "kebab-case")]
        pub enum Reason {
            $($(#[doc = $meaning] $name,)*)*
        }

        impl Reason {
            /// The manual's headings, and each code with its line there.
            pub const ALL: &[(&str, &[(Self, &str)])] = &[$(($heading, &[$((Self::$name, $meaning),)*]),)*];
        }
    };
}

reasons! {
    "Why a rollout rests with work left"
    Paused: "The update is paused",
    Partition: "A partition keeps instances on the earlier template",
    Window: "KubeBlocks' `rollingUpdate.replicas` keeps instances on the earlier template",
    OnDelete: "The strategy is OnDelete, so only a restart updates an instance",
    CoordinationPartition: "The partition of a coordination rule holds a role",
    CoordinationSkew: "`maxSkew` keeps a role in step with one that does not move",

    "Why a controller cannot go on"
    BeingDeleted: "The object is being deleted",
    BudgetUsed: "Unavailable instances use up `maxUnavailable`",
    NoBudget: "`maxUnavailable` and `maxSurge` let no instance go",
    ConcurrencyUsed: "Unavailable instances use up the limit on creations",
    OrderedUnready: "An ordered set waits for an unready instance",
    OrderedScaleIn: "An ordered set of RBG 0.6 never deletes a ready instance",
    UnreadyMember: "The update does not get past an unready instance",
    Stranded: "The controller leaves an instance outdated for good; `rollout undo` frees it",
    StrictInPlace: "The change needs a new pod, which the update policy forbids",
    SurgeStays: "Surge instances stay until an unready instance recovers",
    LifecycleHook: "A lifecycle hook holds an instance",
    NameTaken: "An object that is no member has a member's name",
    UnownedMembers: "Members have no owner, or another one",
    LeftBehind: "Instances that do not fit the set's pattern keep running, uncounted",
    NeverConverges: "A pod differs from its template again after every update",
    SameImage: "The node reports the new image under another name",
    StorageMismatch: "A running pod lacks a claim that the spec has",
    LabelsWiped: "The update takes all labels off the pods",
    Dependency: "A role or component waits for one that goes before it",
    ScalingSkew: "A role is scaled in step with one that is not ready",
    DeletionRefused: "A termination policy keeps the object from being deleted",
    SetupUnfinished: "A runtime syncs nothing until its first setup ends",
    QuotaExceeded: "A ResourceQuota refuses a new pod or claim",
    LimitRange: "A LimitRange refuses a new pod or claim",
    MissingObject: "New pods need a ConfigMap, Secret, key, service account, claim or class that does not exist",
    CannotExpand: "A claim's storage class does not allow expansion",
    SetMissing: "A runtime does not make a missing set again",

    "Why a spec is refused"
    InvalidSpec: "The API server or the controller cannot take the spec",
    ImmutableField: "The API server refuses a change to this field",
    ClaimShrinks: "A volume cannot shrink",
    InvalidRole: "RBG refuses a role",
    InvalidRule: "A coordination rule stops its whole group",
    WebhookRefuses: "RBG's validating webhook refuses the change",
    NoSelector: "A stateful RBG set has no selector",
    InvalidTemplates: "Instance templates contradict the count or each other",
    CompressedTemplates: "Compressed instance templates cannot be used or read",
    FieldNotInVersion: "This release of the controller lacks a field",
    NoApiAnnotation: "KubeBlocks ignores a set without its API version annotation",
    NodeSelectorOnce: "A set with `enableInstanceAPI` fails on that annotation",
    ModeChange: "`enableInstanceAPI` changes on a set that has members",
    StrategyWithoutType: "An update strategy without a type makes every write to an Instance fail",
    DeadlineRaised: "A pod's `activeDeadlineSeconds` cannot be raised or removed",
    ReplicasLimit: "The count is outside the definition's limits",
    NoSuchVersion: "The definition has no such `serviceVersion`",
    NoSuchDefinition: "No definition, topology or component of the add-on has that name",
    OperationRefused: "KubeBlocks refuses an OpsRequest, or may do so",

    "Why an outcome is unknown"
    FieldNotModelled: "What a field or setting does is not modelled",
    KindNotModelled: "A role runs as a kind that is not modelled, or such a kind acts on the target",
    VersionMismatch: "The object's API version does not fit the controller's release",
    AppliedUnknown: "Nothing that was read says which fields the applying tool set before",
    NoRest: "By its rules, the controller never comes to rest",
    GroupRecreated: "A restart policy recreates the whole group",
    PodNamesCollide: "Several pods of an instance would have one name",
    ProfileNotRead: "An engine runtime profile was not read",
    ImagesUnknown: "Nothing that was read gives the images, definition or parameters of a version",
    OrdinalsTaken: "An instance template wants ordinals that another holds",
    MultiCluster: "Instances may run in other clusters",
    StartAndScaleIn: "A start together with a scale-in may delete the surplus volumes",

    "What a rollout waits for"
    Unobserved: "The controller has not seen the newest generation",
    NotArrived: "An owner has not handed its spec down",
    StatusStale: "An owner's status is behind its pods",
    Pending: "The controller has yet to take its next step",
    Starting: "Instances have yet to become ready",
    MinReady: "Instances wait out `minReadySeconds`",
    Terminating: "Instances have yet to terminate",
    Finalizer: "A finalizer holds an object",
    NotReady: "An instance has lost its readiness, or its node",
    NoRole: "A member's role probe has not answered",
    ReadinessGate: "A readiness gate is closed",
    CountDiffers: "The set has another number of instances than it asks for",
    ClaimResizing: "A driver is resizing a claim",
    ClaimCapacity: "A claim is smaller than it asks to be",
    OperationRunning: "An OpsRequest has yet to end",
    ActionPending: "A lifecycle action, such as `memberJoin`, has yet to succeed",
    Reconfiguring: "Parameters have yet to reach the pods",
    Confirming: "The end is being confirmed by a fresh read",
    Soaking: "The rollout has ended, and `--stable-for` has not",
    RestartOpen: "A `rollout restart` is unfinished",
    Handover: "An adoption or a release waits for a controller",
    Stalled: "A command's next step waits for a broken pod",

    "Why a rollout is stuck"
    ImagePull: "An image cannot be pulled",
    CrashLoop: "A container keeps ending",
    ContainerConfig: "A container cannot be created",
    Unschedulable: "No node takes a pod",
    PodFailed: "A pod has ended",
    PodRefused: "The API server refuses a pod",
    ResizeRefused: "The node does not carry out a resize",
    WarningEvent: "Nothing moves, and a Warning event says why",
    NoProgress: "Nothing moves, and the cluster gives no cause",
    ControllerSilent: "No controller takes up the newest generation",
    Unstable: "A pod restarted, went or lost its readiness during `--stable-for`",
    OperationFailed: "An OpsRequest has failed, or was cancelled or aborted",
    Reverted: "Someone changed a written field again",

    "What a plan assumes"
    VersionDetected: "Where the controller's version was read from",
    VersionAssumed: "Nothing tells the controller's version",
    FeatureGate: "The value that a feature gate is taken to have",
    FluidRelease: "A later release of Fluid treats a value in another way",
    MembersAssumed: "The snapshot lacks a workload's members, so they are taken as healthy",
    RevisionGuessed: "The template that an instance was made from is not on record",
    StillStarting: "Instances that are starting are taken to become ready",
    TerminatingPods: "Pods that are slow to exit add to the peak",
    DefinitionAssumed: "A ComponentDefinition, or one of its config templates, was not read",
    NoPodTouched: "An OpsRequest is of a type that touches no pod",
    NotRead: "Something could not be read",
    NotChecked: "A check of quota, admission, room or disruption budgets was not made, or only in part",
    AppliedBy: "The tool whose write is predicted",
    Resumed: "The command finishes what an earlier run began",
    UndoRevision: "The revision that an undo restores",

    "Warnings about a plan"
    Outage: "A set has no ready instance at some point",
    RollTogether: "Several sets are down at once",
    GroupsOverlap: "Leaders are replaced without waiting for workers, so more groups are down than a wave shows",
    QuorumLost: "A wave leaves no majority of voters",
    NoRoom: "New pods fit on no node",
    WaitsForRoom: "New pods fit on a node, or within a quota, only once later waves have removed old ones",
    DisruptionBudget: "A wave leaves fewer ready pods than a PodDisruptionBudget asks for",
    LeaderRemoved: "The leader is deleted",
    NotInPlace: "Pods are recreated although the policy prefers updates in place",
    BudgetBypassed: "The controller does not count these restarts against its budget",
    StaleConfig: "Pods keep the old values of a ConfigMap or Secret",
    CacheLoss: "Workers lose cached data",
    VolumeReused: "New pods get existing volumes, with their data",
    ClaimTerminating: "A volume is being deleted, and goes with its pod",
    RetentionNotDelivered: "A retention policy has not reached an Instance",
    SettingIgnored: "The controller accepts a setting and does not obey it",
    ReserveListVoid: "One malformed entry voids all of `reserveOrdinals`",
    MaxUnavailableDiscarded: "A Component does not hand `maxUnavailable` down",
    OldTemplate: "New instances get an earlier template",
    HoldPassed: "New instances get the newest template despite a pause or canary",
    PartitionRollsBack: "A partition moves updated instances back",
    PatternChanged: "A new pattern deletes all instances at once",
    RoleRemoved: "A role's instances are all deleted at once",
    UnreadinessTimer: "RBG updates an unready instance only after 10 s, and may not wake for it",
    SurgeRace: "A surge may end before the last new pod is ready",
    SkewFirstWave: "`maxSkew` does not bound the first wave",
    ImageRespelt: "KubeBlocks restarts a sidecar for another spelling of its image",
    SkewRace: "`maxSkew` may have a pod replaced twice",
    ScalingRace: "Coordinated scaling may set a role back for a moment",
    AdapterOverrides: "A scaling adapter decides the role's count",
    AdapterStale: "A scaling adapter keeps an earlier count",
    InstanceEdited: "An instance is changed past its set",
    VersionChange: "A database goes to a lower or another major version",
    ConfigRendered: "A config is rendered again, which takes a second round of restarts",
    ParametersFailed: "A parameter that KubeBlocks could not take keeps all others from changing",
    OperationEnded: "An OpsRequest of that name has run already",
    LatestVersion: "Without a `serviceVersion` the latest is taken",
    ImageIncomplete: "A runtime needs both `image` and `imageTag`",
    ComponentNotInClass: "A runtime's class lacks a component",

    "Warnings about a write"
    Revert: "An owner or autoscaler will undo the write",
    Gitops: "Argo CD, Flux or Helm manages the object",
    OpsRequestRunning: "An OpsRequest is editing the Cluster too",
    RolloutRunning: "A KubeBlocks Rollout is editing the Cluster too",
    UnknownField: "The kind has no such field",
    FieldDropped: "The server does not store a field",
    FieldsKept: "Fields stay although the manifest lacks them",
    FieldConflict: "A server-side apply changes a field that another manager has",
    Server: "The API server's own warning",
    Skipped: "A document is left out, or is not written",
    NotListed: "`get` leaves something out",
    TwoWrites: "A removal takes two writes, so a replacement may appear for a moment",
    PauseLimits: "What a pause does not stop",
    AllShards: "The request applies to every shard",
    ImageOnSet: "An image is written to an owner's set",
    ImageOverridden: "An instance template keeps its own image, variable or resources",
    UndoPartial: "An undo leaves the list of instance templates as it is",
    UndoUnavailable: "A template is too large to keep for an undo",
    NotUndone: "`--undo-on-failure` has no template to go back to",
    CredentialKept: "An undo keeps today's credential",
    RestartUpdates: "Restarted instances come back with the newest template",
    RestartReverts: "Restarted instances come back with an earlier template",
    RestartUnblocks: "A restart may free a blocked update",
    RestartScalesIn: "Restarted instances do not come back",
    NoSwitchover: "A restart of a set without a Cluster does not call the switchover action",
    LiveStateWins: "An adoption goes by the live object, not by its journal",
    ReplicasRaised: "An adoption raises the count to cover its members",
    Service: "A Service may lose sight of adopted pods",
    Subdomain: "Adopted pods keep their old subdomain",
    ManifestHidden: "A derived manifest holds a credential, and is not shown",
    Unmanaged: "Released pods have no controller",
}

/// A reason, an assumption or a warning.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Notice {
    pub code: Reason,
    #[serde(serialize_with = "super::redact::serialize_text")]
    pub message: String,
    /// The next step, best as a command to run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

impl Notice {
    pub fn new(code: Reason, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: None }
    }

    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }
}

/// Lists names for a sentence, which stays short however many there are.
pub fn name_some(names: impl IntoIterator<Item = impl Display>) -> String {
    const SHOWN: usize = 5;
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(SHOWN).map(|name| name.to_string()).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
