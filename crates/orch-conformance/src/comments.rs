//! Reviews, comments and threads.

use orch_core::{
    diff::Side,
    forge::{
        CommentKind, Commentable, ForgeError, Inbox, InlineComment, Marker, NewReview, PullRequest,
        once,
    },
};

use crate::{Actor, BRANCH, FILE, Stage, open_pull};

fn review(pull: &PullRequest, places: &[(Side, u32, u32)]) -> NewReview {
    let comment = |&(side, line, end_line): &_| InlineComment {
        path: FILE.into(),
        side,
        line,
        end_line,
        body: format!("On {end_line}"),
    };
    let comments = places.iter().map(comment).collect();
    NewReview { commit: pull.head.clone(), body: "On the whole".into(), comments }
}

/// Context counts, and each side has its own numbers.
pub async fn commentable_lines_are_the_rows_of_the_hunks(stage: &dyn Stage) {
    let pull = open_pull(stage).await;
    let expected =
        Commentable { path: FILE.into(), old: vec![2..10, 27..34], new: vec![2..10, 27..33] };
    assert_eq!(stage.forge(Actor::Orch).commentable(pull.number).await.unwrap(), [expected]);
}

/// A range is read back at its last line, and a removed line on the old side.
pub async fn a_review_is_posted_once_and_on_its_lines(stage: &dyn Stage) {
    let (forge, pull) = (stage.forge(Actor::Orch), open_pull(stage).await);
    let review = review(&pull, &[(Side::New, 5, 6), (Side::Old, 30, 30)]);
    let first = once::review(&*forge, pull.number, "key", &review).await.unwrap();
    let again = once::review(&*forge, pull.number, "key", &review).await.unwrap();
    assert_eq!((first.new, again.new, first.item.approves), (true, false, false));
    assert_eq!(first.item.body, Marker::new("key").put_on("On the whole"));
    assert_eq!(forge.comments(pull.number, CommentKind::Review).await.unwrap(), [first.item]);

    let comments = forge.comments(pull.number, CommentKind::Inline).await.unwrap();
    let places = comments.iter().map(|it| (it.place.as_ref().unwrap(), it.body.as_str()));
    let places: Vec<_> = places.map(|(at, body)| (&*at.path, at.side, at.line, body)).collect();
    assert_eq!(places, [(FILE, Side::New, Some(6), "On 6"), (FILE, Side::Old, Some(30), "On 30")]);
}

/// Hosts would take it.
pub async fn a_review_of_an_old_head_is_not_posted(stage: &dyn Stage) {
    let (forge, pull) = (stage.forge(Actor::Orch), open_pull(stage).await);
    stage.push(BRANCH, &[("more.txt", "more\n")]);
    let error = once::review(&*forge, pull.number, "key", &review(&pull, &[])).await.unwrap_err();
    assert!(matches!(error, ForgeError::HeadMoved), "{error:?}");
    assert_eq!(forge.comments(pull.number, CommentKind::Review).await.unwrap(), []);
}

/// A marker counts only on orch's own account.
pub async fn a_copied_marker_does_not_stand_in_for_a_comment(stage: &dyn Stage) {
    let (forge, number) = (stage.forge(Actor::Orch), open_pull(stage).await.number);
    let copy = Marker::new("key").put_on("Not orch");
    stage.forge(Actor::Stranger).create_comment(number, &copy).await.unwrap();
    assert!(once::comment(&*forge, number, "key", "Hello").await.unwrap().new);
    assert!(!once::comment(&*forge, number, "key", "Hello").await.unwrap().new);
    assert_eq!(forge.comments(number, CommentKind::Conversation).await.unwrap().len(), 2);
}

/// Without threads to reply in, the answer goes into the conversation.
pub async fn threads_are_answered_and_resolved_as_far_as_the_host_can(stage: &dyn Stage) {
    let (forge, pull) = (stage.forge(Actor::Orch), open_pull(stage).await);
    let (number, can) = (pull.number, forge.capabilities());
    let theirs = review(&pull, &[(Side::New, 5, 5)]);
    stage.forge(Actor::Colleague).create_review(number, &theirs).await.unwrap();
    let question = forge.comments(number, CommentKind::Inline).await.unwrap().remove(0);

    let answer = once::reply(&*forge, number, &question, "key", "Done").await.unwrap();
    assert_eq!(answer.item.place.map(|place| place.thread), can.replies.then_some(question.id));
    assert!(!once::reply(&*forge, number, &question, "key", "Done").await.unwrap().new);

    let [thread] = &*forge.threads(number).await.unwrap() else { panic!("not one thread") };
    assert_eq!((thread.first, thread.resolved), (question.id, false));
    assert_eq!(once::resolve(&*forge, number, thread).await.is_ok(), can.resolving);
    assert_eq!(forge.threads(number).await.unwrap()[0].resolved, can.resolving);
}

/// Neither strangers, small talk nor orch's own comments wake an agent.
pub async fn only_people_with_write_access_ask_for_work(stage: &dyn Stage) {
    let (forge, pull) = (stage.forge(Actor::Orch), open_pull(stage).await);
    for (actor, line) in [(Actor::Stranger, 5), (Actor::Colleague, 6)] {
        let theirs = stage.forge(actor);
        theirs.create_comment(pull.number, "Nice weather").await.unwrap();
        theirs.create_comment(pull.number, &format!("/orch from {actor:?}")).await.unwrap();
        theirs
            .create_review(pull.number, &review(&pull, &[(Side::New, line, line)]))
            .await
            .unwrap();
    }
    once::comment(&*forge, pull.number, "key", "/orch from orch").await.unwrap();

    let mut inbox = Inbox::default();
    let requests = inbox.requests(&*forge, pull.number, |_| false).await.unwrap();
    let bodies: Vec<_> = requests.iter().map(|comment| comment.body.as_str()).collect();
    assert_eq!(bodies, ["/orch from Colleague", "On the whole", "On 6"]);
    let seen = |id| requests.iter().any(|comment| comment.id == id);
    assert_eq!(inbox.requests(&*forge, pull.number, seen).await.unwrap(), []);
}
