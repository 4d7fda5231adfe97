//! What a path's name says about the file.

use crate::files::{in_folder, matches, split};

/// A kind of file that a person should look at before merging.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum PathClass {
    /// It changes a database's schema or data, which a revert may not undo.
    Migration,
    /// It deals with logins, permissions, keys, or what CI may do.
    SecuritySensitive,
}

const SECURITY_WORDS: &[&str] = &[
    "acl",
    "auth",
    "authentication",
    "authn",
    "authorization",
    "authz",
    "codeowners",
    "cors",
    "credential",
    "credentials",
    "crypto",
    "csrf",
    "encryption",
    "iam",
    "jwt",
    "login",
    "oauth",
    "oauth2",
    "oidc",
    "password",
    "passwords",
    "permission",
    "permissions",
    "rbac",
    "saml",
    "sandbox",
    "secret",
    "secrets",
    "security",
    "sso",
    "tls",
];

impl PathClass {
    /// The classes of `path`, judged by its name alone.
    ///
    /// ```
    /// use orch_gates::PathClass;
    ///
    /// assert_eq!(PathClass::of("db/migrate/001_users.rb"), [PathClass::Migration]);
    /// assert_eq!(PathClass::of("src/AuthService.java"), [PathClass::SecuritySensitive]);
    /// assert_eq!(PathClass::of("src/author.rs"), []);
    /// ```
    pub fn of(path: &str) -> Vec<Self> {
        let migration =
            in_folder(&["alembic", "liquibase", "migrate", "migration", "migrations"], path)
                || matches(
                    &["*.up.sql", "*.down.sql", "schema.prisma", "schema.rb", "schema.sql"],
                    path,
                );
        let sensitive = is_ci(path)
            || matches(&[".env*", "*.key", "*.p12", "*.pem"], path)
            || words(path).split(' ').any(|word| SECURITY_WORDS.contains(&word));
        let classes = [(migration, Self::Migration), (sensitive, Self::SecuritySensitive)];
        let found = classes.into_iter().filter_map(|(is, class)| is.then_some(class));
        if is_prose(path) { Vec::new() } else { found.collect() }
    }
}

/// The words of a path in lower case, with spaces between: `src/AuthService` is `src auth service`.
fn words(path: &str) -> String {
    let mut words = String::new();
    let mut after_lower = false;
    for c in path.chars() {
        if after_lower && c.is_uppercase() {
            words.push(' ');
        }
        words.push(if c.is_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
        after_lower = c.is_lowercase();
    }
    words
}

pub(crate) fn is_prose(path: &str) -> bool {
    matches(&["*.adoc", "*.md", "*.mdx", "*.rst"], path)
}

pub(crate) fn is_ci(path: &str) -> bool {
    const FOLDERS: &[&str] = &[
        ".buildkite/",
        ".ci/",
        ".circleci/",
        ".forgejo/workflows/",
        ".gitea/workflows/",
        ".github/actions/",
        ".github/workflows/",
        ".woodpecker/",
        "ci/",
    ];
    const FILES: &[&str] = &[
        "*.gitlab-ci.yml",
        ".drone.yml",
        ".travis.yml",
        ".woodpecker.yml",
        "Jenkinsfile",
        "azure-pipelines.yml",
        "bitbucket-pipelines.yml",
    ];
    FOLDERS.iter().any(|folder| path.starts_with(folder)) || matches(FILES, path)
}

pub(crate) fn is_test(path: &str) -> bool {
    let stem = split(path).1.rsplit_once('.').map_or("", |(stem, _)| stem);
    let named = words(stem).split(' ').any(|word| ["spec", "test", "tests"].contains(&word));
    named || in_folder(&["__tests__", "e2e", "spec", "test", "tests"], path)
}
