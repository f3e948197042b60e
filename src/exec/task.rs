//! Starts a task without waiting for its turn.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::task::{Context, Poll, Waker};

use tokio::task::JoinHandle;

use crate::base::BoxFuture;

/// As `tokio::spawn`, but all up to the first wait is done now. A call is then on its way to its
/// worker before the code that will await it has been run.
pub(crate) fn spawn_eagerly<T: Send + 'static>(mut work: BoxFuture<'static, T>) -> JoinHandle<T> {
    // The task polls it again, and so gives it a waker that works.
    let mut context = Context::from_waker(Waker::noop());
    let first = catch_unwind(AssertUnwindSafe(|| work.as_mut().poll(&mut context)));
    tokio::spawn(async move {
        match first.unwrap_or_else(|panic| resume_unwind(panic)) {
            Poll::Ready(output) => output,
            Poll::Pending => work.await,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn it_starts_at_once_goes_on_later_and_keeps_a_panic_to_itself() {
        let ((started, mut has_started), (resume, resumed)) =
            (tokio::sync::oneshot::channel(), tokio::sync::oneshot::channel());
        let task = spawn_eagerly(Box::pin(async { (started.send(()), resumed.await).1 }));
        assert_eq!(has_started.try_recv(), Ok(()));
        tokio::task::yield_now().await;
        resume.send(7).unwrap();
        assert_eq!(task.await.unwrap(), Ok(7));
        assert!(spawn_eagerly::<()>(Box::pin(async { panic!() })).await.unwrap_err().is_panic());
    }
}
