# Any passer-by can cause a 401 or 403, so `webhook-errors` leaves them out. The request log can tell the
# API server's calls from theirs, by its User-Agent.
resource "google_monitoring_alert_policy" "refused_api_server" {
  project               = var.project
  display_name          = "${var.name}: webhook-refusals"
  combiner              = "OR"
  notification_channels = var.alert_channels
  user_labels           = local.labels

  conditions {
    display_name = "webhook-refusals"

    condition_matched_log {
      filter = join(" AND ", [
        "log_id(\"run.googleapis.com/requests\")",
        "resource.labels.service_name = (${join(" OR ", [for function in local.webhooks : jsonencode("${var.name}-${function}")])})",
        "httpRequest.status = (401 OR 403)",
        "httpRequest.userAgent = \"kube-apiserver-admission\"",
      ])
    }
  }

  alert_strategy {
    notification_rate_limit {
      period = "900s"
    }
  }

  documentation {
    content = "A webhook refuses the API server, so writes to the cluster may be failing. Run `kubegraft doctor`, and check the invokers or the API server's token."
  }

  depends_on = [google_project_service.api]
}
