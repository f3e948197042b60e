//! Takes what a call's tools hand over: images, a session's state, and requests about jobs.

use std::ffi::OsString;

use super::context::CallContext;
use crate::base::lock;
use crate::runtime::output::Image;
use crate::runtime::sessions::SessionState;
use crate::worker::{Answer, JobQuery, LARGEST_SESSION, ReadUntil};

const MOST_IMAGES: usize = 8;
/// For a call's images together.
const MOST_IMAGE_BYTES: usize = 3 << 20;

/// What a call's tools have left for its result.
#[derive(Default)]
pub(super) struct HandedOver {
    pub images: Vec<Image>,
    pub session: Option<SessionState>,
    /// The job that `job wait` is waiting for.
    pub awaited_job: Option<u64>,
    /// The result has been made, and the call goes on as a job.
    is_closed: bool,
}

impl CallContext {
    pub fn close_hand_over(&self) -> HandedOver {
        let closed = HandedOver { is_closed: true, ..HandedOver::default() };
        std::mem::replace(&mut lock(&self.handed_over), closed)
    }

    pub fn show_image(&self, bytes: Vec<u8>) -> Result<Answer, String> {
        let image = Image::new(bytes).ok_or("it is neither a PNG nor a JPEG")?;
        let HandedOver { images, is_closed, .. } = &mut *lock(&self.handed_over);
        let size: usize = images.iter().chain([&image]).map(|it| it.bytes.len()).sum();
        if *is_closed {
            return Err("a job cannot show an image; read it in another call".into());
        }
        if images.len() >= MOST_IMAGES || size > MOST_IMAGE_BYTES {
            return Err(format!(
                "one result holds {MOST_IMAGES} images, of {} MiB together; read it in another call",
                MOST_IMAGE_BYTES >> 20
            ));
        }
        images.push(image);
        Ok(Answer::Yes)
    }

    pub fn keep_session(&self, dir: OsString, state: Vec<u8>) -> Result<Answer, String> {
        if dir.len() + state.len() > 2 * LARGEST_SESSION {
            return Err("the session's state is too large".into());
        }
        lock(&self.handed_over).session = Some(SessionState { dir: Some(dir.into()), state });
        Ok(Answer::Yes)
    }

    pub fn visible_processes(&self) -> Answer {
        Answer::Processes([self.tree.processes(), self.runtime.shared.jobs.processes()].concat())
    }

    pub fn signal_job(&self, target: i32, signal: i32) -> Result<Answer, String> {
        let is_sent = self.runtime.shared.jobs.signal(target, signal);
        is_sent.then_some(Answer::Yes).ok_or_else(|| "it is no job's process".into())
    }

    pub async fn answer_about_job(&self, query: JobQuery) -> Result<Answer, String> {
        lock(&self.handed_over).awaited_job = match query {
            JobQuery::Read { number, until, .. } if !matches!(until, ReadUntil::Now) => {
                Some(number)
            }
            _ => None,
        };
        self.runtime.shared.jobs.answer(query).await
    }
}
