//! What a call may touch, and the kernel's enforcement of it.

mod events;
mod identity;
mod linux;
mod system;
mod walls;

pub(crate) use events::{Observer, Refusal};
pub(crate) use identity::Identities;
pub(crate) use linux::{
    Attachment, Confinement, Supervisor, SupervisorDomain, landlock_version, open_exactly,
};
pub(crate) use walls::{Access, Walls};
