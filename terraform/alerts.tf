locals {
  subscription_names = join(", ", [for topic in keys(local.subscriptions) : jsonencode("${var.name}-${topic}")])
  webhook_names      = join(", ", [for function in local.webhooks : jsonencode("${var.name}-${function}")])

  metric_alerts = {
    for name, alert in {
      dead-letters = {
        wanted    = length(local.subscriptions) > 0
        advice    = "Pub/Sub gave up on a message. Read it in the subscription ${var.name}-dead-letters."
        threshold = 0
        aligner   = "ALIGN_MAX"
        filter = [
          "metric.type = \"pubsub.googleapis.com/subscription/num_undelivered_messages\"",
          "resource.type = \"pubsub_subscription\"",
          "resource.labels.subscription_id = \"${var.name}-dead-letters\"",
        ]
      }
      backlog-age = {
        wanted    = length(local.subscriptions) > 0
        advice    = "A message has waited for over 15 minutes. Read the logs of apply and reconcile, and run `kubegraft doctor`. Usually they cannot reach the cluster."
        threshold = 900
        aligner   = "ALIGN_MAX"
        filter = [
          "metric.type = \"pubsub.googleapis.com/subscription/oldest_unacked_message_age\"",
          "resource.type = \"pubsub_subscription\"",
          "resource.labels.subscription_id = one_of(${local.subscription_names})",
        ]
      }
      # Other 4xx replies are left out, since any passer-by can cause them on a public URL.
      webhook-errors = {
        wanted    = true
        advice    = "A webhook is failing or out of instances, so writes to the cluster may be refused. Run `kubegraft doctor`. For 429, raise max_instances in the variable `scaling`."
        threshold = 5
        aligner   = "ALIGN_SUM"
        filter = [
          "metric.type = \"run.googleapis.com/request_count\"",
          "resource.type = \"cloud_run_revision\"",
          "resource.labels.service_name = one_of(${local.webhook_names})",
          "metric.labels.response_code = one_of(\"429\", \"500\", \"502\", \"503\", \"504\")",
        ]
      }
    } : name => alert if alert.wanted
  }

  # Each opens an incident for every value of its label. A dry run hurts nobody, and is left out.
  log_alerts = {
    for name, alert in {
      rule-failures = {
        wanted   = true
        function = "mutate"
        filter   = "jsonPayload.failed:* AND jsonPayload.dryRun = false"
        labels   = { rule = "EXTRACT(jsonPayload.failed)" }
        advice   = "A rule with `onError: warn` failed, so an object was stored without its edits. `kubegraft impact --rules PATH` says why."
      }
      rule-denials = {
        wanted   = true
        function = "mutate"
        filter   = "jsonPayload.\"denied-by\":* AND jsonPayload.dryRun = false"
        labels   = { rule = "EXTRACT(jsonPayload.\"denied-by\")" }
        advice   = "A rule failed and a write was refused. If the log line has an `owner`, that workload cannot make Pods. `kubegraft impact --rules PATH` says why."
      }
      follow-up-chains = {
        wanted   = local.reconciling && var.enable_queue
        function = "apply"
        filter   = "jsonPayload.cutRules:*"
        labels   = { rules = "EXTRACT(jsonPayload.cutRules)" }
        advice   = "The follow-ups of $${log.extracted_label.rules} undo or set off each other without end, and were stopped. The log line names the object. Change the rules."
      }
      broken-secret-templates = {
        wanted   = local.replacing
        function = "reconcile"
        filter   = "jsonPayload.done = (\"TagsRefused\" OR \"RestartFailed\")"
        labels   = { object = "EXTRACT(jsonPayload.object)" }
        advice   = "The tags of a Secret or ConfigMap cannot be resolved, or a workload cannot be restarted for it, so a value is missing or stale. Its annotation kubegraft.io/problem says why, and `kubegraft secrets` lists all such objects."
      }
    } : name => alert if alert.wanted
  }
}

resource "google_monitoring_alert_policy" "metric" {
  for_each = local.metric_alerts

  project               = var.project
  display_name          = "${var.name}: ${each.key}"
  combiner              = "OR"
  notification_channels = var.alert_channels
  user_labels           = local.labels

  conditions {
    display_name = each.key

    condition_threshold {
      filter          = join(" AND ", each.value.filter)
      comparison      = "COMPARISON_GT"
      threshold_value = each.value.threshold
      duration        = "0s"

      aggregations {
        alignment_period   = "300s"
        per_series_aligner = each.value.aligner
      }
    }
  }

  documentation {
    content = each.value.advice
  }

  depends_on = [google_project_service.api]
}

resource "google_monitoring_alert_policy" "failed_batches" {
  count = var.enable_queue ? 1 : 0

  project               = var.project
  display_name          = "${var.name}: failed-batches"
  combiner              = "OR"
  notification_channels = var.alert_channels
  user_labels           = local.labels

  conditions {
    display_name = "failed-batches"

    condition_matched_log {
      filter = "${local.logs_of.apply} AND jsonPayload.state = (\"failed\" OR \"expired\" OR \"unreadable\")"
    }
  }

  alert_strategy {
    notification_rate_limit {
      period = "900s"
    }
  }

  documentation {
    content = "A batch failed, expired or could not be read. See why with `kubegraft batches show ID`, mend the cause, and run `kubegraft batches replay ID`."
  }

  depends_on = [google_project_service.api]
}

resource "google_monitoring_alert_policy" "log" {
  for_each = local.log_alerts

  project               = var.project
  display_name          = "${var.name}: ${each.key}"
  combiner              = "OR"
  notification_channels = var.alert_channels
  user_labels           = local.labels

  conditions {
    display_name = each.key

    condition_matched_log {
      filter           = "${local.logs_of[each.value.function]} AND ${each.value.filter}"
      label_extractors = each.value.labels
    }
  }

  alert_strategy {
    notification_rate_limit {
      period = "900s"
    }
  }

  documentation {
    content = each.value.advice
  }

  depends_on = [google_project_service.api]
}
