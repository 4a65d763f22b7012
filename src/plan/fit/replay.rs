//! Runs the lanes past something that may refuse a pod, as controllers do: they try again whenever room is freed, and
//! meanwhile go on as far as their budget lets them.

use std::collections::VecDeque;
use std::rc::Rc;

use super::lanes::{Lane, Pod, PodId};
use super::shape::Shape;

pub trait Door {
    type Refusal: Clone;

    /// A refusal leaves all as it was.
    fn admit(&mut self, pod: PodId, lane: usize) -> Result<(), Self::Refusal>;

    fn release(&mut self, pod: PodId, lane: usize);
}

#[derive(Clone)]
pub struct Refused<R> {
    pub pod: PodId,
    /// The position of its move in the lane.
    pub at: usize,
    pub why: R,
}

/// How one lane fared.
pub struct Fared<R> {
    /// The pod that it waits for at rest.
    pub stall: Option<Refused<R>>,
    /// The first pod that had to wait.
    pub wait: Option<Refused<R>>,
    /// For each move that was begun, how many of its pods are still outside.
    pub outside: Vec<usize>,
    pub ready: usize,
    /// The pods that wait, with their moves. Those of one shape come in turn.
    queues: Vec<Queue<R>>,
    /// The instances that become ready as the round ends.
    starting: usize,
}

struct Queue<R> {
    shape: *const Shape,
    pods: VecDeque<(PodId, usize)>,
    /// Why the first was refused, and how often the door had moved by then.
    refused: Option<(R, usize)>,
}

pub struct Replay<R> {
    pub lanes: Vec<Fared<R>>,
    /// By pod, whether it ever got in.
    pub is_admitted: Vec<bool>,
}

pub fn replay<D: Door>(lanes: &[Lane], pods: &[Pod], door: &mut D) -> Replay<D::Refusal> {
    let start = |lane: &Lane| Fared {
        stall: None,
        wait: None,
        outside: Vec::new(),
        ready: lane.ready,
        queues: Vec::new(),
        starting: 0,
    };
    let (is_admitted, is_dropped) = (pods.iter().map(|pod| !pod.is_new).collect(), vec![false; pods.len()]);
    let mut run = Run { pods, door, is_admitted, is_dropped, moved: 0 };
    let mut fared: Vec<_> = lanes.iter().map(start).collect();
    let last = lanes.iter().filter_map(|lane| lane.moves.last()).map(|each| each.wave).max().unwrap_or(0);
    for round in 0.. {
        let before = run.moved;
        let begun =
            fared.iter_mut().enumerate().fold(false, |any, (at, own)| run.begin(at, &lanes[at], own, round) | any);
        fared.iter_mut().enumerate().for_each(|(at, own)| run.admit(at, &lanes[at], own));
        if round >= last && !begun && run.moved == before {
            break;
        }
    }
    for own in &mut fared {
        let heads = own.queues.iter().filter_map(|queue| Some((*queue.pods.front()?, queue.refused.clone()?.0)));
        own.stall = heads.min_by_key(|((_, at), _)| *at).map(|((pod, at), why)| Refused { pod, at, why });
    }
    Replay { lanes: fared, is_admitted: run.is_admitted }
}

struct Run<'a, D> {
    pods: &'a [Pod],
    door: &'a mut D,
    is_admitted: Vec<bool>,
    /// Deleted again while it waited.
    is_dropped: Vec<bool>,
    moved: usize,
}

impl<D: Door> Run<'_, D> {
    /// Begins what it can of the lane's next wave, and says whether that was anything.
    fn begin(&mut self, at: usize, lane: &Lane, own: &mut Fared<D::Refusal>, round: usize) -> bool {
        let (first, is_waiting) = (own.outside.len(), !own.queues.is_empty());
        for each in lane.moves[first..].iter().take_while(|it| it.wave == lane.moves[first].wave && it.wave <= round) {
            let serves = each.takes_down && each.leaving.iter().chain(&each.staying).all(|&pod| self.is_admitted[pod]);
            if serves && is_waiting && own.ready <= lane.floor {
                break;
            }
            own.ready = own.ready.saturating_sub(usize::from(serves));
            for &pod in &each.leaving {
                self.is_dropped[pod] = true;
                self.is_admitted[pod].then(|| self.door.release(pod, at));
                self.moved += 1;
            }
            for &pod in &each.coming {
                let shape = Rc::as_ptr(self.pods[pod].shape());
                match own.queues.iter_mut().rfind(|queue| queue.shape == shape) {
                    Some(queue) => queue.pods.push_back((pod, own.outside.len())),
                    None => own.queues.push(Queue { shape, pods: [(pod, own.outside.len())].into(), refused: None }),
                }
            }
            own.starting += usize::from(each.comes_up && each.coming.is_empty() && (serves || !each.takes_down));
            own.outside.push(each.coming.len());
        }
        own.outside.len() > first
    }

    fn admit(&mut self, at: usize, lane: &Lane, own: &mut Fared<D::Refusal>) {
        for queue in &mut own.queues {
            while let Some(&(pod, position)) = queue.pods.front() {
                if !self.is_dropped[pod] {
                    if queue.refused.as_ref().is_some_and(|(_, moved)| *moved == self.moved) {
                        break;
                    } else if let Err(why) = self.door.admit(pod, at) {
                        own.wait.get_or_insert_with(|| Refused { pod, at: position, why: why.clone() });
                        queue.refused = Some((why, self.moved));
                        break;
                    }
                    (self.is_admitted[pod], self.moved) = (true, self.moved + 1);
                    own.outside[position] -= 1;
                    own.starting += usize::from(own.outside[position] == 0 && lane.moves[position].comes_up);
                }
                queue.pods.pop_front();
            }
        }
        own.queues.retain(|queue| !queue.pods.is_empty());
        own.ready += std::mem::take(&mut own.starting);
    }
}
