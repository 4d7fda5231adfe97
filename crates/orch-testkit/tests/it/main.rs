//! The doubles' own behaviour, seen over HTTP.

mod github;
