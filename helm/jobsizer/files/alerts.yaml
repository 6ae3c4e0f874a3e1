# A Prometheus rule file, which the chart also uses as its PrometheusRule.
# It expects the scrape jobs "jobsizer", "jobsizer-agent" and "jobsizer-feed".
# docs/runbook.md has an entry for each alert.
groups:
  - name: jobsizer
    rules:
      - alert: JobsizerDown
        # A pod that is gone has no `up` series at all.
        expr: max by (job, namespace) (up{job="jobsizer"}) == 0 or absent(up{job="jobsizer"})
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: No replica of jobsizer answers.

      - alert: JobsizerOwnsNoPartitions
        # A replica that loses Kafka gives up its partitions.
        expr: sum by (job, namespace) (jobsizer_partitions) == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: No replica owns a partition, so no advice is published.

      - alert: JobsizerInputStale
        # One replica may own only quiet partitions.
        expr: min by (job, namespace) (jobsizer_newest_record_age_seconds) > 3600
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The newest job record is more than an hour old.

      # A loss that is found at the start may be there at the first scrape, where `increase` misses it.
      - alert: JobsizerInputLost
        expr: |
          increase(jobsizer_input_records_lost_total[1h]) > 0
            or (jobsizer_input_records_lost_total > 0 and time() - process_start_time_seconds < 3600)
        labels:
          severity: warning
        annotations:
          summary: Job records left the input topic before {{ $labels.instance }} read them.

      - alert: JobsizerInputReplaced
        expr: increase(jobsizer_input_topics_replaced_total[1h]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} found an input topic deleted and made again."

      - alert: JobsizerStalled
        expr: jobsizer_loop_silence_seconds > 60
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: The {{ $labels.role }} at {{ $labels.instance }} has stopped moving.

      - alert: JobsizerLagging
        # A replay is lag too, and has its own alert.
        expr: |
          sum by (job, namespace, role) (
            jobsizer_consumer_lag_records unless ignoring (role) jobsizer_replay_partitions > 0
          ) > 100000
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The {{ $labels.role }} is more than 100,000 records behind.

      - alert: JobsizerRejectingRecords
        expr: |
          sum by (job, namespace) (rate(jobsizer_records_total{outcome="rejected"}[15m]))
            / sum by (job, namespace) (rate(jobsizer_records_total[15m])) > 0.05
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of job records are rejected."

      - alert: JobsizerLosingRejects
        expr: increase(jobsizer_rejects_lost_total[1h]) > 0
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.instance }} cannot note bad records in the rejects topic."

      - alert: JobsizerReplayStuck
        # A long replay is fine while it advances.
        expr: jobsizer_ready == 0 unless delta(jobsizer_replay_remaining_records[5m]) < 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is not ready, and is getting no closer."

      - alert: JobsizerEvictingTasks
        expr: increase(jobsizer_tasks_evicted_total[1h]) > 0
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.instance }} has reached window.max_tasks, and forgets tasks."

      - alert: JobsizerTunedJobsOverrun
        # The policy aims at 1% or less. The count keeps a handful of jobs from raising the alert.
        expr: |
          (sum by (job, namespace) (increase(jobsizer_tuned_job_overruns_total[1h])) >= 10)
            / sum by (job, namespace) (increase(jobsizer_tuned_jobs_total{resource="wall_time"}[1h])) > 0.05
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of tuned jobs run longer than advised."

      - alert: JobsizerTunedJobsEvicted
        expr: |
          (sum by (job, namespace) (increase(jobsizer_tuned_job_evictions_total[1h])) >= 10)
            / sum by (job, namespace) (increase(jobsizer_tuned_jobs_total{resource="wall_time"}[1h])) > 0.02
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of tuned jobs outlast the advised time and are evicted."

      - alert: JobsizerTunedJobsLost
        # A ladder plans to lose starts, and never a job.
        expr: |
          (sum by (job, namespace) (increase(jobsizer_tuned_job_bad_ends_total{cause="killed"}[1h])) >= 10)
            / sum by (job, namespace) (increase(jobsizer_ended_jobs_total{treatment="edited"}[1h])) > 0.02
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value | humanizePercentage }} of edited jobs are killed at a limit of jobsizer's, and do not run again."

      # The next five follow policy.max_retry_share, which the service exports as jobsizer_planned_retry_ratio. Each
      # needs ten more than a multiple of the plan, so that chance alone does not raise it in a small pool.
      - alert: JobsizerTunedJobsKilled
        # Time has no ladder, and its policy aims at 1%.
        expr: |
          sum by (job, namespace, resource) (increase(jobsizer_tuned_job_kills_total[1h]))
            / sum by (job, namespace, resource) (increase(jobsizer_tuned_jobs_total[1h]))
          and sum by (job, namespace, resource) (increase(jobsizer_tuned_job_kills_total[1h])) >= 10 + 2 * (
            sum by (job, namespace, resource) (increase(jobsizer_tuned_jobs_total{resource="wall_time"}[1h])) * 0.01
            or sum by (job, namespace, resource) (increase(jobsizer_tuned_jobs_total{resource!="wall_time"}[1h]))
              * on (job, namespace) group_left () clamp_min(max by (job, namespace) (jobsizer_planned_retry_ratio), 0.01)
          )
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value | humanizePercentage }} of jobs with tuned {{ $labels.resource }} are killed for it."

      - alert: JobsizerTunedJobsHeldOften
        # Not a share of finished jobs: while jobs stay on hold, none may finish.
        expr: |
          sum by (job, namespace, resource) (increase(jobsizer_tuned_job_holds_total[1h])) >= 10 + 1.5
            * sum by (job, namespace, resource) (increase(jobsizer_tuned_jobs_total[1h]))
            * on (job, namespace) group_left () clamp_min(max by (job, namespace) (jobsizer_planned_retry_ratio), 0.01)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Many jobs with tuned {{ $labels.resource }} are put on hold for it.

      - alert: JobsizerTunedJobsLoseAttempts
        expr: |
          sum by (job, namespace) (increase(jobsizer_tuned_job_lost_attempts_total[1h]))
            / max by (job, namespace) (sum by (job, namespace, resource) (increase(jobsizer_tuned_jobs_total{resource!="wall_time"}[1h])))
          and sum by (job, namespace) (increase(jobsizer_tuned_job_lost_attempts_total[1h])) >= 10 + 1.5
            * max by (job, namespace) (sum by (job, namespace, resource) (increase(jobsizer_tuned_jobs_total{resource!="wall_time"}[1h])))
            * clamp_min(max by (job, namespace) (jobsizer_planned_retry_ratio), 0.01)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Attempts lost at a limit are {{ $value | humanizePercentage }} of the tuned jobs that finish."

      - alert: JobsizerTunedJobsRescued
        # From the records, so it needs no scrape of the agents.
        expr: |
          sum by (job, namespace) (increase(jobsizer_tuned_job_rescues_total[1h]))
            / sum by (job, namespace) (increase(jobsizer_ended_jobs_total{treatment="edited"}[1h]))
          and sum by (job, namespace) (increase(jobsizer_tuned_job_rescues_total[1h])) >= 10 + 1.5
            * sum by (job, namespace) (increase(jobsizer_ended_jobs_total{treatment="edited"}[1h]))
            * clamp_min(max by (job, namespace) (jobsizer_planned_retry_ratio), 0.01)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of tuned jobs finish only after a rescue."

      - alert: JobsizerRescuesHigh
        # An agent does not know the plan. Where no service is scraped, the default stands in.
        expr: |
          sum without (resource) (increase(jobsizer_agent_rescues_total[1h])) >= 10 + 2
            * increase(jobsizer_agent_jobs_edited_total[1h])
            * scalar(clamp_min(max(jobsizer_planned_retry_ratio) or vector(0.08), 0.01))
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The agent at {{ $labels.instance }} has to rescue many of the jobs that it edits.

      - alert: JobsizerTunedJobsHeld
        expr: jobsizer_agent_held_jobs > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} edited jobs at {{ $labels.instance }} are on hold at a limit, and stay there."

      - alert: JobsizerAgentSilent
        expr: |
          up{job="jobsizer-agent"} == 0
            or time() - jobsizer_agent_last_sweep_timestamp_seconds > 900
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The agent at {{ $labels.instance }} is down, or has stopped sweeping.

      - alert: JobsizerAgentCutOff
        expr: time() - jobsizer_agent_advice_fresh_timestamp_seconds > 120
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The agent at {{ $labels.instance }} gets no current advice.

      - alert: JobsizerAgentFailing
        expr: |
          sum without (result) (increase(jobsizer_agent_sweeps_total{result="failed"}[15m]))
            > sum without (result) (increase(jobsizer_agent_sweeps_total{result="ok"}[15m]))
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Most sweeps of the agent at {{ $labels.instance }} fail.

      # A gap that is found at the start may be there at the first scrape, where `increase` misses it.
      - alert: JobsizerFeedGap
        expr: |
          increase(jobsizer_feed_gaps_total[1h]) > 0
            or (jobsizer_feed_gaps_total > 0 and time() - process_start_time_seconds < 3600)
        labels:
          severity: warning
        annotations:
          summary: The feed at {{ $labels.instance }} may have lost job records.

      - alert: JobsizerFeedPathMissing
        expr: jobsizer_feed_missing_paths > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} follows a path that does not exist, or that it cannot read."

      - alert: JobsizerFeedStalled
        expr: |
          up{job="jobsizer-feed"} == 0
            or time() - jobsizer_feed_caught_up_timestamp_seconds > 300
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The feed at {{ $labels.instance }} is down, or cannot reach Kafka.
