//! Plans, and gives the checks of fit what they ask for.

use futures::future::join_all;

use super::Session;
use crate::cluster::{Cache, Cluster, Rehearsal};
use crate::model::{Object, Result, cause_alone};
use crate::plan::Planned;
use crate::plan::fit::{self, Answers, Trial};
use crate::procedures::Procedure;

/// What the checks read is never watched, so it has a cache of its own. With `tries`, new pods get a dry run.
pub async fn plan_and_check(
    session: &mut Session,
    procedure: &dyn Procedure,
    begun: &[usize],
    tries: bool,
) -> Result<Vec<Planned>> {
    session.load(|cx| procedure.queries(cx)).await?;
    let (cx, beside) = (session.cx(), procedure.beside());
    let mut planned = procedure.plan(cx, begun)?;
    let found = match session.cluster() {
        Err(_) => fit::check(&planned, &beside, (cx.snapshot, None), cx).0,
        Ok(cluster) => {
            let (mut cache, mut answers) = (Cache::new(cluster), Answers::default());
            answers.trials = tries.then(Default::default);
            loop {
                let (found, wanted) = fit::check(&planned, &beside, (cache.snapshot(), Some(&answers)), cx);
                if wanted.queries.is_empty() && wanted.trials.is_empty() {
                    break found;
                }
                let queries = Vec::from_iter(wanted.queries);
                let trials = join_all(wanted.trials.iter().map(|pod| try_out(pod, cluster)));
                let (read, trials) = tokio::join!(cache.load(&queries), trials);
                read?;
                answers.read.extend(queries);
                answers.trials.iter_mut().for_each(|known| known.extend(trials.iter().cloned()));
            }
        }
    };
    found.into_iter().zip(&mut planned).for_each(|(found, each)| found.add_to(&mut each.plan));
    Ok(planned)
}

async fn try_out(pod: &Object, cluster: &Cluster) -> (String, Trial) {
    let trial = match cluster.rehearse_pod(pod).await {
        Rehearsal::Accepted => Trial::Accepted,
        Rehearsal::Refused(words) => Trial::Refused(cause_alone(&words)),
        Rehearsal::Forbidden => Trial::NotMade("a dry run needs the right to create pods".to_owned()),
        Rehearsal::Failed(problem) => Trial::NotMade(problem.message),
    };
    (pod.json().to_owned(), trial)
}
