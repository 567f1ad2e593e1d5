function AnalyticsView({ report }) { return html`<pre>${JSON.stringify(report, null, 2)}</pre>`; }
