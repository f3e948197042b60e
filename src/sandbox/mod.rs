//! What a call may touch, and the kernel's enforcement of it.

mod attributes;
mod editor;
mod events;
mod identity;
mod linux;
mod place;
mod protection;
mod system;
mod walls;

pub(crate) use attributes::{Attributes, FileId, FileInfo};
pub(crate) use editor::{Editor, QUICK_COPY, create_file, spare_beside};
pub(crate) use events::{Change, Need, Observer, Refusal, Remote, before_slow_work};
pub(crate) use identity::Identities;
pub(crate) use linux::{
    Attachment, Confinement, PROXY_ADDRESS, Supervisor, SupervisorDomain, can_act_on_sockets,
    landlock_version, may_have_writer, open_exactly, supervision_obstacle,
};
pub(crate) use place::{
    Cursor, Folder, HANDLE, Place, Visit, handle_path, lies_in, link_handle, split_last,
};
pub(crate) use protection::{
    Act, GitSetting, Guard, Hazard, LONGEST_GIT_FILE, Protection, normalised, parse_git_settings,
    pointer_target,
};
pub(crate) use walls::{Access, Walls};
