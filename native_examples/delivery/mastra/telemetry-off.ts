// Imported first, so that these are set before Mastra loads.
process.env.MASTRA_TELEMETRY_DISABLED = "1";
process.env.MASTRA_OFFLINE = "1";
process.env.MASTRA_AUTO_REFRESH_PROVIDERS = "false";
process.env.MASTRA_AUTO_REFRESH_PRICING = "false";
