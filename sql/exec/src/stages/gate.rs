//! Keeps a job from starting until all its tasks have arrived. A worker that is asked for the rows of a task waits only
//! 10 s for it, which a large broadcast on a slow link outlasts.

use std::sync::Arc;

use arrow_array::RecordBatch;
use datafusion_common::Result;
use datafusion_distributed::{
    ChannelResolver, CoordinatorToWorkerMsg, ExecuteTaskRequest, GetWorkerInfoRequest, GetWorkerInfoResponse,
    SetPlanRequest, WorkerChannel, WorkerToCoordinatorMsg,
};
use datafusion_execution::TaskContext;
use datafusion_physical_plan::metrics::ExecutionPlanMetricsSet;
use futures::stream::BoxStream;
use hyper::HeaderMap;
use tokio::sync::watch;
use url::Url;

use super::network::Channels;

/// For one attempt at one job.
pub struct Gate {
    channels: Channels,
    unsent_tasks: watch::Sender<usize>,
}

struct Gated {
    channel: Box<dyn WorkerChannel>,
    unsent_tasks: watch::Sender<usize>,
}

impl Gate {
    pub fn new(channels: Channels, tasks: usize) -> Self {
        Self { channels, unsent_tasks: watch::Sender::new(tasks) }
    }
}

#[async_trait::async_trait]
impl ChannelResolver for Gate {
    async fn get_worker_client_for_url(&self, url: &Url) -> Result<Box<dyn WorkerChannel>> {
        let channel = self.channels.get_worker_client_for_url(url).await?;
        Ok(Box::new(Gated { channel, unsent_tasks: self.unsent_tasks.clone() }))
    }
}

#[async_trait::async_trait]
impl WorkerChannel for Gated {
    /// A task that cannot be sent counts as sent: whoever asks for its rows then fails.
    async fn coordinator_channel(
        &mut self,
        headers: HeaderMap,
        request: SetPlanRequest,
        messages: BoxStream<'static, CoordinatorToWorkerMsg>,
        metrics: ExecutionPlanMetricsSet,
        task: &Arc<TaskContext>,
    ) -> Result<BoxStream<'static, Result<WorkerToCoordinatorMsg>>> {
        let answers = self.channel.coordinator_channel(headers, request, messages, metrics, task).await;
        self.unsent_tasks.send_modify(|unsent| *unsent = unsent.saturating_sub(1));
        answers
    }

    async fn execute_task(
        &mut self,
        headers: HeaderMap,
        request: ExecuteTaskRequest,
        metrics: ExecutionPlanMetricsSet,
        task: &Arc<TaskContext>,
    ) -> Result<Vec<BoxStream<'static, Result<RecordBatch>>>> {
        drop(self.unsent_tasks.subscribe().wait_for(|&unsent| unsent == 0).await);
        self.channel.execute_task(headers, request, metrics, task).await
    }

    async fn get_worker_info(&mut self, request: GetWorkerInfoRequest) -> Result<GetWorkerInfoResponse> {
        self.channel.get_worker_info(request).await
    }
}
