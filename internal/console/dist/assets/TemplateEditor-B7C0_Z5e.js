import{Et as e,H as w,I,Lt as E,Pn as i,Rt as a,Tt as o,Ut as s,Zt as c,_,bt as u,dr as d,f,g,hr as h,m,n,pt as l,st as v,ut as y,wt as b,x,yt as S}from"./index-CGd-nyPS.js";import{n as C,t}from"./Bench-RJAks83V.js";import{n as T,r,t as D}from"./usePreview-CFDnOqF3.js";import{t as O}from"./values-Dzfy-_jD.js";import{t as k}from"./Review-Z8CWIg0G.js";import{t as A}from"./SaveBar-B4JVMVeI.js";var j=h(d(),1),M=`apiVersion: slipway.dev/v1
kind: Template
metadata:
  name: starter
spec:
  version: 1
  comment: A namespace for one team, with a quota
  parameters:
    - key: team
      type: string
      title: Team
      description: Also the name of the **namespace**.
      span: 2
      default: shop
    - key: pods
      type: number
      title: Most pods
      span: 2
      min: 1
      default: 20
  groups:
    - name: team
      body: |
        apiVersion: v1
        kind: Namespace
        metadata:
          name: {{ .team }}
        ---
        apiVersion: v1
        kind: ResourceQuota
        metadata:
          name: team
          namespace: {{ .team }}
        spec:
          hard:
            pods: {{ .pods | quote }}
`,N=i();function P(){let{name:I,version:E}=e({from:`/edit/template`}),[i,a]=[v(`template`,I,M,Number(E??0)),y()],o=1+Math.max(0,...(a.data??[]).filter(({metadata:e})=>e.name===I).map(({spec:e})=>e.version)),s=w(`publish`);return N.jsx(m,{title:I?`New version of ${I}`:`New template`,under:I?N.jsx(b,{to:`/templates/$name`,params:{name:I},children:I}):N.jsx(b,{to:`/templates`,children:`Templates`}),children:s?N.jsx(_,{query:a,children:e=>N.jsx(_,{query:i,children:w=>N.jsx(F,{id:`template ${I} ${E}`,initial:I?new C(w).with([`spec`,`version`],String(o)).with([`spec`,`comment`],``).text:w,templates:e},`${I} ${E}`)})}):N.jsx(g,{children:`Writing a template takes the role author.`})})}function F({id:e,initial:w,templates:I}){let i=n(e),a=i.value??w,[d,g]=j.useState({}),[h,m]=j.useState({}),[v,y]=j.useState(),[b,x]=j.useState(),M=o(),P=T({text:a,values:O(d,v),searches:h},async({text:e,values:w,searches:I})=>{let E={apiVersion:`slipway.dev/v1`,kind:`Cluster`,metadata:{name:`sample`},spec:{template:{name:`draft`,version:1},values:w}};return u(l.POST(`/v1/previews/cluster`,{body:{cluster:E,searches:I,draft:await S(e)}}))}),F=P.data?.entries??void 0;F&&F!==v&&y(F);let L=new C(a).textAt([`metadata`,`name`]),R=I.some(({metadata:e,status:w})=>e.name===L&&w.clusters>0),z=e=>()=>void S(a).then(w=>x({file:w,publish:e}));return N.jsxs(N.Fragment,{children:[N.jsxs(`div`,{className:`split`,children:[N.jsx(t,{text:a,onChange:i.set,schema:`parameters`,heads:[{label:`Name`,path:[`metadata`,`name`],span:1},{label:`Version`,path:[`spec`,`version`],span:1},{label:`What this version changes`,path:[`spec`,`comment`],span:2}],preview:P.data}),N.jsx(f,{title:`Preview`,children:N.jsx(_,{query:P,children:e=>N.jsxs(E,{defaultValue:`form`,children:[N.jsxs(E.List,{mb:`md`,children:[N.jsx(E.Tab,{value:`form`,children:`Form`}),N.jsx(E.Tab,{value:`manifests`,children:`Manifests`})]}),N.jsxs(E.Panel,{value:`form`,children:[!e.entries?.length&&N.jsx(c,{c:`dimmed`,children:`There are no fields to show.`}),N.jsx(r,{entries:e.entries??[],values:d,errors:D(e),onChange:(e,w)=>g({...d,[e]:w}),onSearch:(e,w)=>m({...h,[e]:w})})]}),N.jsx(E.Panel,{value:`manifests`,children:N.jsx(p,{preview:e})})]})})})]}),N.jsxs(A,{draft:i,children:[N.jsx(s,{variant:`filled`,onClick:z(!0),children:`Publish…`}),R&&N.jsx(s,{onClick:z(!1),children:`What would this draft do to the fleet?`})]}),b&&(b.publish?N.jsx(k,{title:`Publish ${L}`,verb:`Publish`,change:{files:[b.file]},onClose:()=>x(void 0),onStarted:i.discard,onReleased:()=>void M({to:`/templates/$name`,params:{name:L}})}):N.jsx(k,{title:`If all its clusters moved to this draft`,change:{files:[b.file],upgrade:{}},onClose:()=>x(void 0)}))]})}function p({preview:e}){return N.jsxs(a,{gap:`xs`,children:[N.jsx(c,{c:`dimmed`,children:e.sections?`For a cluster named sample, with the values in the form.`:`They appear once the template has a body, and neither it nor the form has an error.`}),N.jsx(x,{problems:e.problems?.map(e=>({...e,cluster:void 0}))}),e.sections?.map(({name:e,yaml:w})=>N.jsx(I,{label:e,text:`# ${e}
${w}`},e))]})}export{P as TemplateEditor};