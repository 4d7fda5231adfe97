//! Every kind of write that a session makes goes wrong once. Nothing is sent twice, or lost.

use std::sync::{Arc, Mutex};

use orch_testkit::github::{Fault, When};

use super::*;

/// Each kind of write: its request, and some text of its body.
const WRITES: [(&str, &str); 7] = [
    ("POST git-receive-pack", "PACK"),
    ("POST pulls", ""),
    ("POST rerun-failed-jobs", ""),
    ("PATCH pulls/1", ""),
    ("POST pulls/1/comments/*/replies", ""),
    ("POST issues/1/comments", "In reply to"),
    ("POST issues/1/comments", "needs a person"),
];

/// The way to signal the orch that is running.
type Victim = Arc<Mutex<Option<Box<dyn Fn(&str) + Send>>>>;

#[test]
fn a_502_after_each_write() {
    survive(|write, _| write().fail(Fault::WriteThen502), 0);
}

#[test]
fn a_lost_connection_before_each_write() {
    survive(|write, _| write().fail(Fault::Drop), 0);
}

#[test]
fn kill_9_before_each_write() {
    let arm = |write: &dyn Fn() -> When, victim| {
        write().before(kill(victim));
        write().fail(Fault::Drop);
    };
    survive(arm, WRITES.len());
}

#[test]
fn kill_9_after_each_write() {
    survive(|write, victim| write().after(kill(victim)), WRITES.len());
}

fn kill(victim: Victim) -> impl Fn() + Send + Sync {
    move || victim.lock().unwrap().take().expect("orch is running")("KILL")
}

/// A flake is run again, two comments are answered, and the answer fails until orch gives up.
fn survive(arm: impl Fn(&dyn Fn() -> When, Victim), deaths: usize) {
    let shop = Shop::without_ci("max_failing_commits = 2");
    shop.repo.configure(|it| it.rerun_delay = 3);
    shop.repo.ci(|build| match build.read("price.txt").as_deref() {
        Some("lower\n") => flaky(build),
        _ => vec![Check::status("test").failing("still wrong")],
    });
    let victim = Victim::default();
    for (request, text) in WRITES {
        arm(&|| shop.github.when(request).containing(text), victim.clone());
    }
    let mut died = 0;
    let mut to_the_end = |mut invocation: Invocation, code| loop {
        let mut slot = victim.lock().unwrap();
        let running = invocation.spawn();
        *slot = Some(Box::new(running.signaller()));
        drop(slot);
        let outcome = running.wait();
        if outcome.code.is_some() {
            break assert_eq!(outcome.code, Some(code), "{}\n{}", outcome.stderr, outcome.stdout);
        }
        died += 1;
        invocation = shop.world.orch(["resume"]);
    };

    to_the_end(shop.run(), 0);
    let pull = shop.pull();
    assert_has(&pull.body(), "Ready for your review");
    pull.comment_on(&shop.bob, "price.txt", 1, "Use a number");
    pull.review(&shop.bob, "And mind the tax");
    to_the_end(shop.watch_once(), 3);

    assert_eq!(died, deaths);
    assert_eq!((shop.pull().comments().len(), pull.review_comments().len()), (2, 2));
    assert_has(&pull.comments()[1].body, "needs a person");
    assert_eq!(shop.repo.git(&["rev-list", "--count", &format!("main..{}", pull.head())]), "3");
    assert_eq!(
        (shop.repairs().len(), shop.judged(true).len(), shop.judged(false).len()),
        (2, 1, 1)
    );
    assert_eq!(
        shop.repo.attempts(&shop.repo.git(&["rev-parse", &format!("{}~2", pull.head())])),
        2
    );
}
