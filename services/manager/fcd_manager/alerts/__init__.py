"""An alert tells stewards of trouble with a feed or a job, and is posted to their webhooks."""
