import{Bt as e,Dt as c,E,Et as T,Gt as i,Ot as a,P,Rn as s,S,St as l,_,ct as d,dt as f,hr as p,mt as m,n,tn as g,x,xt as v,y,yr as b,zt as u}from"./index-DywwFwyS.js";import{t}from"./Bench-DVVKcV7X.js";import{t as C}from"./source-CCQ3IiAJ.js";import{n as w,r,t as h}from"./usePreview-D8RfS_td.js";import{t as D}from"./values-DOVAc4kZ.js";import{t as O}from"./Review-CHirUW7_.js";import{n as k,t as A}from"./ReadOnly-KtxgjeF7.js";import{t as j}from"./SaveBar-SPO6axBh.js";import{t as M}from"./Snippet-DxmeMc2H.js";var N=b(p(),1),o=`apiVersion: slipway.dev/v1
kind: Template
metadata:
  name: my-template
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
`,F=s();function I(){let{name:e,version:c}=a({from:`/edit/template`}),[E,i]=[d(`template`,e,o,Number(c??0)),f()],s=1+Math.max(0,...(i.data??[]).filter(({metadata:c})=>c.name===e).map(({spec:e})=>e.version)),l=e?`template ${e} from ${new C(E.data??``).textAt([`spec`,`version`])}`:`template`,[_,p]=[P(`publish`),k(`template`,e)];return F.jsx(y,{title:e?`New version of ${e}`:`New template`,under:e?F.jsx(T,{to:`/templates/$name`,params:{name:e},children:e}):F.jsx(T,{to:`/templates`,children:`Templates`}),children:p?F.jsx(A,{lock:p}):_?F.jsx(S,{query:i,children:c=>F.jsx(S,{query:E,children:E=>F.jsx(L,{id:l,initial:e?new C(E).with([`spec`,`version`],String(s)).with([`spec`,`comment`],``).text:E,templates:c},l)})}):F.jsx(x,{children:`Writing a template takes the role author.`})})}function L({id:e,initial:E,templates:T}){let a=n(e),P=a.value??E,[s,d]=N.useState({}),[f,p]=N.useState({}),[x,y]=N.useState(),[b,k]=N.useState(),A=c(),M=w({text:P,values:D(s,x),searches:f},async({text:e,values:c,searches:E},T)=>{let i={apiVersion:`slipway.dev/v1`,kind:`Cluster`,metadata:{name:`sample`},spec:{template:{name:`draft`,version:1},values:c}};return l(m.POST(`/v1/previews/cluster`,{signal:T,body:{cluster:i,searches:E,draft:await v(e)}}))}),o=M.data?.entries??void 0;o&&o!==x&&y(o);let I=new C(P).textAt([`metadata`,`name`]),L=T.some(({metadata:e,status:c})=>e.name===I&&c.clusters>0),z=e=>()=>void v(P).then(c=>k({file:c,publish:e}));return F.jsxs(F.Fragment,{children:[F.jsxs(`div`,{className:`split`,children:[F.jsx(t,{text:P,onChange:a.set,schema:`parameters`,heads:[{label:`Name`,path:[`metadata`,`name`],span:1},{label:`Version`,path:[`spec`,`version`],span:1},{label:`What this version changes`,path:[`spec`,`comment`],span:2}],preview:M.data}),F.jsx(_,{title:`Preview`,children:F.jsx(S,{query:M,children:e=>F.jsxs(u,{defaultValue:`form`,children:[F.jsxs(u.List,{mb:`md`,children:[F.jsx(u.Tab,{value:`form`,children:`Form`}),F.jsx(u.Tab,{value:`manifests`,children:`Manifests`})]}),F.jsxs(u.Panel,{value:`form`,children:[!e.entries?.length&&F.jsx(g,{c:`dimmed`,children:`There are no fields to show.`}),F.jsx(r,{entries:e.entries??[],values:s,errors:h(e),onChange:({key:e},c)=>d({...s,[e]:c}),onSearch:(e,c)=>p({...f,[e]:c})})]}),F.jsx(u.Panel,{value:`manifests`,children:F.jsx(R,{preview:e})})]})})})]}),F.jsxs(j,{draft:a,children:[F.jsx(i,{variant:`filled`,onClick:z(!0),children:`Publish…`}),L&&F.jsx(i,{onClick:z(!1),children:`What would this draft do to the fleet?`})]}),b&&(b.publish?F.jsx(O,{title:`Publish ${I}`,verb:`Publish`,change:{files:[b.file]},onClose:()=>k(void 0),onStarted:a.discard,onReleased:()=>void A({to:`/templates/$name`,params:{name:I}})}):F.jsx(O,{title:`If all its clusters moved to this draft`,change:{files:[b.file],upgrade:{}},onClose:()=>k(void 0)}))]})}function R({preview:c}){return F.jsxs(e,{gap:`xs`,children:[F.jsx(g,{c:`dimmed`,children:c.sections?`For a cluster named sample, with the values in the form.`:`They appear once the template has a body, and neither it nor the form has an error.`}),F.jsx(E,{problems:c.problems?.map(e=>({...e,cluster:void 0}))}),c.sections?.map(({name:e,yaml:c})=>F.jsx(M,{label:e,text:`# ${e}
${c}`},e))]})}export{I as TemplateEditor};