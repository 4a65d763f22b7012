//! The forms that a role can take, and where each keeps its templates.

use crate::model::FieldPath;
use crate::systems::rbg::address::TemplatePaths;
use crate::systems::rbg::api::Api;
use crate::systems::rbg::template::Naming;

/// Dotted paths from a role. Those that the form does not have are empty.
#[derive(Debug, Clone, Copy)]
pub struct Form {
    pub naming: Naming,
    /// The field whose presence picks this form.
    pub marker: &'static str,
    pub template: &'static str,
    pub reference: &'static str,
    pub patch: &'static str,
    pub size: &'static str,
    pub leader_patch: &'static str,
    pub worker_patch: &'static str,
    pub components: &'static str,
}

const EMPTY: Form = Form {
    naming: Naming::Single,
    marker: "",
    template: "",
    reference: "",
    patch: "",
    size: "",
    leader_patch: "",
    worker_patch: "",
    components: "",
};

const STANDALONE_1: Form = Form { template: "template", reference: "templateRef", patch: "templatePatch", ..EMPTY };

const FORMS_1: [Form; 4] = [
    Form { naming: Naming::Components, marker: "components", components: "components", ..EMPTY },
    Form {
        naming: Naming::LeaderWorker,
        marker: "leaderWorkerSet",
        size: "leaderWorkerSet.size",
        leader_patch: "leaderWorkerSet.patchLeaderTemplate",
        worker_patch: "leaderWorkerSet.patchWorkerTemplate",
        ..STANDALONE_1
    },
    Form { marker: "template", ..STANDALONE_1 },
    Form { marker: "templateRef", ..STANDALONE_1 },
];

const FORMS_2: [Form; 3] = [
    Form {
        marker: "standalonePattern",
        template: "standalonePattern.template",
        reference: "standalonePattern.templateRef",
        patch: "standalonePattern.templateRef.patch",
        ..EMPTY
    },
    Form {
        naming: Naming::LeaderWorker,
        marker: "leaderWorkerPattern",
        template: "leaderWorkerPattern.template",
        reference: "leaderWorkerPattern.templateRef",
        patch: "leaderWorkerPattern.templateRef.patch",
        size: "leaderWorkerPattern.size",
        leader_patch: "leaderWorkerPattern.leaderTemplatePatch",
        worker_patch: "leaderWorkerPattern.workerTemplatePatch",
        components: "",
    },
    Form {
        naming: Naming::Components,
        marker: "customComponentsPattern",
        components: "customComponentsPattern.components",
        ..EMPTY
    },
];

impl Form {
    /// In the order in which the controller looks for them.
    pub fn all(api: &Api) -> &'static [Self] {
        if api.is_v1alpha1() { &FORMS_1 } else { &FORMS_2 }
    }

    pub fn as_single(&self) -> Self {
        Self { naming: Naming::Single, ..*self }
    }

    pub fn paths(&self) -> TemplatePaths {
        match self.naming {
            Naming::Single => TemplatePaths::Single(self.template),
            Naming::Components => TemplatePaths::Components(FieldPath::from(self.components).parent()),
            Naming::LeaderWorker => TemplatePaths::LeaderWorker {
                template: self.template,
                leader: self.leader_patch,
                worker: self.worker_patch,
                size: self.size,
            },
        }
    }
}
