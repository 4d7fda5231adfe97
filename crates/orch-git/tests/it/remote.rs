//! Fetching and pushing.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc;

use orch_git::{Auth, Error, Rejection, Remote};

use crate::*;

/// The user's repository, and the bare `origin` that has its `main`.
fn with_origin() -> (TestRepo, TestRepo) {
    let user = sample();
    let origin = user.bare_remote("origin");
    user.git(["push", "-q", "origin", "main"]);
    (user, origin)
}

/// Somebody else pushes a commit to `target`.
fn colleague_pushes(origin: &TestRepo, target: &str) -> CommitId {
    let colleague = origin.clone_as(&target.replace('/', "-"), &[]);
    let commit = colleague.write("theirs.txt", target).commit("Theirs");
    colleague.git(["push", "-q", "origin", &format!("HEAD:{target}")]);
    id(commit)
}

/// An HTTP server that gives every request the same answer, and passes on each request's head.
fn serve(answer: String) -> (String, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/team/app.git", listener.local_addr().unwrap());
    let (sender, requests) = mpsc::channel();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            sender.send(head.join("\n")).unwrap();
            write!(stream, "HTTP/1.1 {answer}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
                .unwrap();
        }
    });
    (url, requests)
}

#[tokio::test]
async fn a_fetch_writes_the_named_refs_and_nothing_else() {
    let (user, origin) = with_origin();
    let pull = colleague_pushes(&origin, "refs/pull/7/head");
    let main = colleague_pushes(&origin, "refs/heads/main");
    origin.git(["tag", "v1", "main"]);
    let others = || user.git(["for-each-ref", "refs/heads", "refs/remotes", "refs/tags"]);
    let before = (user.config("fetch.prune", "true").fingerprint(), others());
    let (repo, remote) = (open(&user).await, Remote::new("origin"));

    let refs = [("refs/pull/7/head", &hidden("pr/head")), ("refs/heads/main", &hidden("pr/base"))];
    assert_eq!(repo.fetch(&remote, &refs).await.unwrap(), [pull, main.clone()]);
    assert_eq!(repo.fetch(&remote, &[]).await.unwrap(), []);
    assert_eq!((user.fingerprint(), others()), before);

    origin.git(["update-ref", "refs/pull/7/head", main.as_str()]);
    assert_eq!(repo.fetch(&remote, &refs[..1]).await.unwrap(), [main]);
    let smuggled = "refs/heads/main:refs/heads/x\nrefs/heads/main";
    repo.fetch(&remote, &[(smuggled, &hidden("x"))]).await.unwrap_err();
    assert_eq!(others(), before.1);
}

#[tokio::test]
async fn a_cache_stands_in_for_a_clone() {
    let (user, origin) = with_origin();
    let (folder, url) = (user.scratch("cache"), origin.url());
    let strict = with_global_config(&user, "[safe]\nbareRepository = explicit\n");
    let cache = || Repo::cache(&folder, &url, strict.clone());
    let (repo, same) = tokio::try_join!(cache(), cache()).unwrap();

    let head =
        repo.fetch(&Remote::new(&url), &[("refs/heads/main", &hidden("main"))]).await.unwrap();
    let lease = Pool::new(same, user.scratch("pool")).reviewer(&head[0], &["x"]).await.unwrap();
    assert_eq!(inside(&user, &lease).read("a.txt"), "a\n");
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 1);
}

#[tokio::test]
async fn the_remote_is_asked_whether_it_has_a_commit() {
    let (user, origin) = with_origin();
    let pushed = id(user.head());
    let local = id(user.commit("Not pushed"));
    let (repo, remote) = (open(&user).await, Remote::new("origin"));
    assert!(repo.remote_has(&remote, &pushed).await.unwrap());
    assert!(!repo.remote_has(&remote, &local).await.unwrap());

    let newer = colleague_pushes(&origin, "refs/heads/main");
    let refs = user.git(["for-each-ref"]);
    assert!(repo.remote_has(&remote, &pushed).await.unwrap());
    assert_eq!(user.git(["for-each-ref"]), refs);
    let listed = repo.ls_remote(&remote, &["refs/heads/main"]).await.unwrap();
    assert_eq!(listed.into_iter().collect::<Vec<_>>(), [("refs/heads/main".to_owned(), newer)]);
}

#[tokio::test]
async fn a_push_is_never_forced_and_a_refusal_says_whose_it_is() {
    let (user, origin) = with_origin();
    let ours = id(user.commit("Ours"));
    user.config("push.followTags", "true").git(["tag", "-a", "-m", "Private", "private"]);
    let repo = open(&user).await;
    let push = async |branch| repo.push(&Remote::new("origin"), &[(&ours, branch)]).await;
    let reason = |pushed| match pushed {
        Err(Error::Rejected { reason, .. }) => reason,
        other => panic!("not a rejection: {other:?}"),
    };

    push("orch/s/integration").await.unwrap();
    push("orch/s/integration").await.unwrap();
    assert_eq!(origin.git(["rev-parse", "orch/s/integration"]), ours.as_str());
    assert_eq!(origin.git(["tag"]), "");

    let theirs = colleague_pushes(&origin, "refs/heads/main");
    user.config("remote.origin.push", "+refs/heads/*:refs/heads/*");
    assert_eq!(reason(push("main").await), Rejection::NotFastForward);
    repo.push(&Remote::new("origin"), &[]).await.unwrap();
    assert_eq!(origin.head(), theirs.as_str());

    origin.write_script("hooks/pre-receive", "echo 'the branch is protected'; exit 1");
    assert!(
        matches!(reason(push("b").await), Rejection::ByRemote(said) if said.contains("is protected"))
    );
    user.write_script(".git/hooks/pre-push", "echo 'lint failed'; exit 1");
    assert_eq!(reason(push("b").await), Rejection::ByHook("lint failed".into()));

    let unreachable = repo.push(&Remote::new(origin.url() + "-gone"), &[(&ours, "b")]).await;
    assert!(matches!(unreachable, Err(Error::Failed { command: "push", .. })));
}

#[tokio::test]
async fn a_token_goes_to_its_own_url_only_and_never_on_a_command_line() {
    let user = sample();
    let (elsewhere, stray_requests) = serve("401 Unauthorized\r\nWWW-Authenticate: Basic".into());
    let redirect = format!("302 Found\r\nLocation: {elsewhere}/info/refs?service=git-upload-pack");
    let (url, requests) = serve(redirect);
    let host = url.trim_end_matches("team/app.git");
    user.config(&format!("http.{host}.extraHeader"), "Authorization: Basic from-the-ci-system");
    let log = user.scratch("log").join("argv");
    let launcher = with_git_script(&user, r#"echo "$@" >>"$LOG"; exec "$GIT" "$@""#);
    let repo = open_with(user.path(), launcher.env("LOG", &log)).await;

    let basic = Auth::Basic { user: "x-access-token".into(), password: "s3cret".into() };
    let bearer = Auth::Bearer("s3cret".into());
    for (auth, header) in
        [(basic, "Basic eC1hY2Nlc3MtdG9rZW46czNjcmV0"), (bearer.clone(), "Bearer s3cret")]
    {
        repo.ls_remote(&Remote::new(&url).with_auth(&url, auth), &[]).await.unwrap_err();
        let request = requests.try_recv().unwrap();
        let sent: Vec<_> =
            request.lines().filter_map(|line| line.strip_prefix("Authorization: ")).collect();
        assert_eq!(sent, [header]);
        assert!(!user.read(&log).contains(header));
    }
    assert!(stray_requests.try_recv().is_err());

    let error =
        repo.ls_remote(&Remote::new(&elsewhere).with_auth(&url, bearer), &[]).await.unwrap_err();
    assert!(!stray_requests.try_recv().unwrap().contains("Authorization"));
    assert!(error.to_string().contains("terminal prompts disabled"), "{error}");
}

#[tokio::test]
async fn remotes_are_listed_as_written_and_as_rewritten() {
    let user = sample();
    user.config("remote.my.fork.url", "gh:me/app")
        .config("url.https://github.com/.insteadOf", "gh:");

    let remotes = open(&user).await.remotes().await.unwrap();
    let remotes: Vec<_> = remotes.iter().map(|r| [&r.name, &r.url, &r.effective_url]).collect();
    assert_eq!(remotes, [["my.fork", "gh:me/app", "https://github.com/me/app"]]);
}
