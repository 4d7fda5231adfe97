//! A strict, stateful stand-in for GitHub, on loopback, over real bare repositories.
//!
//! It serves the REST and GraphQL calls that orch may make, under both github.com's and Enterprise
//! Server's paths, and git over HTTP. Where accounts of GitHub differ, it takes the stricter one.
//! A route, parameter or field that it does not know is refused, and fails the test when the
//! [`GitHub`] is dropped. It runs on its own threads, so it suits async and blocking tests alike.
//!
//! ```
//! use orch_testkit::github::{Check, Fault, GitHub};
//!
//! let github = GitHub::start();
//! let repo = github.create_repo("acme/shop", [("price.txt", "10\n")]);
//! let alice = repo.writer("alice");
//! repo.ci(|build| match build.read("price.txt").as_deref() {
//!     Some("-1\n") => vec![Check::job("test").failing("a price is negative")],
//!     _ => vec![Check::job("test")],
//! });
//!
//! repo.push(&alice, "sale", [("price.txt", "-1\n")]);
//! let pull = repo.open_pull(&alice, "sale", "Start the sale");
//! github.when("POST pulls/*/reviews").fail(Fault::WriteThen502);
//!
//! // The code under test gets `github.api_url()`, `alice.token()` and `pull.url()`.
//! assert!(pull.reviews().is_empty());
//! ```

mod call;
mod faults;
mod front;
mod graphql;
mod host;
mod json;
mod rest;
mod story;
mod transport;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tempfile::TempDir;

pub use self::faults::{Fault, When};
pub use self::front::Exchange;
use self::host::Repository;
pub use self::host::{
    Access, Build, Check, Comment, Issue, Merge, MergeMethod, Review, ReviewComment, Rules,
    Settings, Side,
};
pub use self::story::{Pull, Repo};
pub use crate::bare::Commit;
use crate::http::Server;

/// The running double. Dropping it stops it.
pub struct GitHub {
    shared: Shared,
    api: Server,
    _storage: Server,
    root: TempDir,
}

/// An account and its token.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct User {
    login: String,
    token: String,
    kind: TokenKind,
}

/// The kinds of token, which differ in what GitHub lets them do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TokenKind {
    /// May do whatever its account may.
    Classic,
    /// A classic token without the `workflow` scope: it cannot push to `.github/workflows`.
    NoWorkflowScope,
    /// Cannot read check runs.
    FineGrained,
    /// Cannot call `GET /user`. Its login ends in `[bot]`, except in GraphQL.
    App,
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    web_url: String,
    storage_url: String,
    users: Vec<User>,
    repos: Vec<Repository>,
    page_size: usize,
    quota: Quota,
    triggers: Vec<faults::Trigger>,
    exchanges: Vec<Exchange>,
    complaints: Vec<String>,
}

#[derive(Default)]
struct Quota {
    limit: u64,
    resets_at: i64,
    used: HashMap<String, u64>,
}

impl GitHub {
    /// Starts a double with no users and no repositories.
    pub fn start() -> Self {
        let shared = Shared::default();
        let (for_api, for_storage) = (shared.clone(), shared.clone());
        let api = Server::start(move |request| front::handle(&for_api, &request));
        let storage =
            Server::start(move |request| Some(rest::download(&for_storage.lock(), &request)));
        {
            let mut state = shared.lock();
            state.web_url = format!("http://{}", api.address());
            state.storage_url = format!("http://{}", storage.address());
        }
        let root = TempDir::new().expect("a temporary folder");
        let github = Self { shared, api, _storage: storage, root };
        github.set_page_size(100);
        github.set_quota(5000);
        github
    }

    /// `127.0.0.1:PORT`, as it appears in remotes and in the URLs of pull requests.
    pub fn host(&self) -> String {
        self.api.address().to_string()
    }

    /// The root of the site. It is also the root of the API as github.com lays it out, with GraphQL
    /// at `/graphql`.
    pub fn url(&self) -> String {
        format!("http://{}", self.host())
    }

    /// The root of the API as Enterprise Server lays it out, with GraphQL at `/api/graphql`.
    pub fn api_url(&self) -> String {
        format!("{}/api/v3", self.url())
    }

    /// An account with a classic token. It has no access until [`Repo::grant`] gives it some.
    pub fn user(&self, login: &str) -> User {
        self.user_with(login, TokenKind::Classic)
    }

    /// An account with another kind of token. One login may have several.
    pub fn user_with(&self, login: &str, kind: TokenKind) -> User {
        self.shared.lock().user(login, kind)
    }

    /// Creates the public repository `owner/name`, with one commit on `main`.
    pub fn create_repo(&self, full_name: &str, first: impl Into<Commit>) -> Repo {
        Repo::create(&self.shared, self.root.path(), full_name, &first.into())
    }

    /// Chooses requests, for a fault or a hook.
    ///
    /// A pattern is an optional method and the end of a path, in which `*` stands for one segment:
    /// `"POST pulls/*/reviews"`, `"GET check-runs"`, `"graphql"`, `"POST git-receive-pack"`, `"*"`.
    pub fn when(&self, pattern: &str) -> When {
        When::new(self.shared.clone(), pattern)
    }

    /// Removes every fault and hook.
    pub fn heal(&self) {
        self.shared.lock().triggers.clear();
    }

    /// Caps every page, in REST and GraphQL, whatever size the client asks for.
    pub fn set_page_size(&self, items: usize) {
        self.shared.lock().page_size = items;
    }

    /// Starts a new hour, in which each account may make this many requests.
    pub fn set_quota(&self, limit: u64) {
        let resets_at = jiff::Timestamp::now().as_second() + 3600;
        self.shared.lock().quota = Quota { limit, resets_at, used: HashMap::new() };
    }

    /// How many of the account's requests have counted against its quota. A 304 does not.
    pub fn quota_used(&self, user: &User) -> u64 {
        self.shared.lock().quota.used.get(&user.login).copied().unwrap_or(0)
    }

    /// The requests so far that match `pattern` (see [`Self::when`]), oldest first.
    pub fn requests(&self, pattern: &str) -> Vec<Exchange> {
        let state = self.shared.lock();
        let matching = |it: &&Exchange| faults::matches(pattern, &it.method, &it.path);
        state.exchanges.iter().filter(matching).cloned().collect()
    }

    /// Takes the list of requests that the double did not understand, so they fail no test.
    pub fn take_complaints(&self) -> Vec<String> {
        std::mem::take(&mut self.shared.lock().complaints)
    }

    /// The API calls so far that GitHub's spec should describe: not git's, and none with a fault.
    pub fn api_traffic(&self) -> Vec<Exchange> {
        self.shared.lock().exchanges.iter().filter(|it| it.follows_spec).cloned().collect()
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        // Hooks hold handles to the state that holds them.
        self.heal();
        if std::thread::panicking() {
            return;
        }
        let complaints = self.take_complaints();
        assert!(complaints.is_empty(), "the GitHub double refused:\n{}", complaints.join("\n"));
    }
}

impl User {
    /// The login, as the REST API spells it.
    pub fn login(&self) -> &str {
        &self.login
    }

    /// The token, for the API and for git.
    pub fn token(&self) -> &str {
        &self.token
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        // A panic under the lock has already failed its test; a second would only hide it.
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn user(&mut self, name: &str, kind: TokenKind) -> User {
        let login = if kind == TokenKind::App { format!("{name}[bot]") } else { name.to_owned() };
        let user = User { login, token: format!("double-token-{kind:?}-{name}"), kind };
        if !self.users.contains(&user) {
            self.users.push(user.clone());
        }
        user
    }

    /// Finds a repository that `user` can see, by its present name or a former one.
    fn find_repo(&self, owner: &str, name: &str, user: Option<&User>) -> Option<usize> {
        let full_name = format!("{owner}/{name}");
        self.repos.iter().position(|repo| repo.is_called(&full_name) && repo.is_visible_to(user))
    }

    /// Reacts to pushes. A push to a fork moves pull requests in another repository.
    fn sync(&mut self) {
        self.repos.iter_mut().for_each(Repository::sync);
    }
}
