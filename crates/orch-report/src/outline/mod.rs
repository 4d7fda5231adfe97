//! What a report says, whatever its format. The text in here is still untrusted.

pub(crate) mod review;
pub(crate) mod session;

/// How a result should strike the reader. Only what is known to have passed is good.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tone {
    Good,
    Doubt,
    Bad,
    Plain,
}

/// A result in a few words.
pub(crate) type Label = (&'static str, Tone);

/// A name and its value.
pub(crate) type Fact = (&'static str, String);

/// The facts that have a value.
fn known(facts: impl IntoIterator<Item = (&'static str, Option<String>)>) -> Vec<Fact> {
    facts.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}
