//! Records as text for people.

mod finding;
mod plan;
mod preview;
mod review;
mod session;

pub(crate) use self::{
    preview::preview,
    review::{review, verdict},
    session::{gates, proposal, session, standing},
};
