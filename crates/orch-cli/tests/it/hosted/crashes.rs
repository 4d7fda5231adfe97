//! Each write of `post`, `issue` and `merge`, with its reply lost, and with orch killed around it.

use std::sync::{Arc, Barrier};

use orch_testkit::github::{Check, Fault, Rules, When};

use super::{Scene, answer, overcharge};

#[derive(Clone, Copy)]
enum Mishap {
    /// The write takes effect, and the answer is a 502.
    LostReply,
    /// `kill -9`, and the write never arrives.
    KilledBefore,
    /// `kill -9` once the write has taken effect, before its answer.
    KilledAfter,
}

impl Mishap {
    /// Runs orch into this mishap at the chosen request, and then until it has succeeded.
    fn strike(self, scene: &Scene, write: impl Fn() -> When, args: &[&str]) {
        let meeting = Arc::new(Barrier::new(2));
        let at_the_host = Arc::clone(&meeting);
        let pause = move || {
            at_the_host.wait();
            at_the_host.wait();
        };
        match self {
            Self::LostReply => write().fail(Fault::WriteThen502),
            Self::KilledBefore => {
                write().before(pause);
                write().fail(Fault::Drop);
            }
            Self::KilledAfter => write().after(pause),
        }
        if !matches!(self, Self::LostReply) {
            let running = scene.world.orch(args).spawn();
            meeting.wait();
            drop(running);
            meeting.wait();
        }
        scene.world.orch(args).exits(0);
    }
}

fn a_review_and_its_resolved_thread(mishap: Mishap) {
    let scene = Scene::new();
    let review = scene.answers(&answer([overcharge()])).orch("review", &[]).json(1);
    mishap.strike(&scene, || scene.github.when("POST reviews"), &["post"]);
    assert_eq!((scene.pull.reviews().len(), scene.pull.review_comments().len()), (1, 1));

    let id = review["findings"][0]["id"].as_str().unwrap();
    scene.world.orch(["dismiss", "--finding", id, "--reason", "agreed"]).exits(0);
    mishap.strike(
        &scene,
        || scene.github.when("graphql").containing("resolveReviewThread"),
        &["post"],
    );
    assert_eq!((scene.pull.reviews().len(), scene.pull.review_comments()[0].resolved), (2, true));
}

fn an_issue(mishap: Mishap) {
    let scene = Scene::new();
    let review = scene.answers(&answer([overcharge()])).orch("review", &[]).json(1);
    let args = ["issue", "--finding", review["findings"][0]["id"].as_str().unwrap()];
    mishap.strike(&scene, || scene.github.when("POST issues"), &args);
    assert_eq!(scene.repo.issues().len(), 1);
}

fn a_forced_merge(mishap: Mishap) {
    for write in ["POST comments", "PUT merge"] {
        let scene = Scene::ready();
        scene.repo.set_check(&scene.pull.head(), Check::job("test").failing("no"));
        let args = ["merge", &scene.pull.url(), "--anyway", "it is urgent"];
        mishap.strike(&scene, || scene.github.when(write), &args);
        assert_eq!((scene.pull.merged().is_some(), scene.pull.comments().len()), (true, 1));
        assert_eq!(scene.world.orch(["log"]).exits(0).stdout.matches("it is urgent").count(), 1);
    }
}

fn a_place_in_the_queue(mishap: Mishap) {
    let scene = Scene::ready();
    scene.repo.set_ruleset("main", Rules { merge_queue: true, ..Rules::requiring(&["test"]) });
    let enqueue = || scene.github.when("graphql").containing("enqueuePullRequest");
    mishap.strike(&scene, enqueue, &["merge", &scene.pull.url()]);
    assert!(scene.pull.is_queued());
}

macro_rules! with_each_mishap {
    ($($write:ident),*) => {$(
        mod $write {
            use super::Mishap;

            #[test]
            fn is_sent_once_if_the_reply_is_lost() {
                super::$write(Mishap::LostReply);
            }

            #[test]
            fn is_not_lost_to_a_kill_before_it() {
                super::$write(Mishap::KilledBefore);
            }

            #[test]
            fn is_not_repeated_for_a_kill_after_it() {
                super::$write(Mishap::KilledAfter);
            }
        }
    )*};
}

with_each_mishap!(a_review_and_its_resolved_thread, an_issue, a_forced_merge, a_place_in_the_queue);
