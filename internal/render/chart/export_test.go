package chart

// BreakTemplate has a file print nothing from now on, which shows whether it runs.
func (c *Chart) BreakTemplate(name string) {
	for file, p := range c.programs {
		if parsed, _ := p.trees(); file.Name == name {
			parsed.main.Root.Nodes = nil
		}
	}
}
